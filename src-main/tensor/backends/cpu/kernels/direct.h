// Matrix products for many small or narrow matrices. They read their f32 operands in place, because packing an operand,
// as multiply.c does, would cost as much as the product itself.
#pragma once
#include "ggml.h"

// out[row][column] = Σ left[row · row_step + k · depth_step] · right[k][column]. Steps and strides are in floats.
typedef struct {
  const float *left, *right;
  float *out;
  ptrdiff_t row_step, depth_step, right_stride, out_stride;
  int rows, columns, depth;
  bool accumulate;
} direct;

enum { DIRECT_ROWS = 6 };

// Computes the rows from `first` up to `end`, on the calling thread.
void multiply_directly(direct product, int first, int end);
