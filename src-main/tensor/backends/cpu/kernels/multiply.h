// The matrix product behind the linear layers: out[row][column] = Σ left(row, k) · right(column, k).
#pragma once
#include "ggml.h"
#include "unpack.h"

// One operand of a product. A line is the vector that belongs to one row of the result (in the left operand) or to one
// column (in the right operand). The depth is the axis k along a line, which is summed over.
typedef struct {
  const char *data;
  ptrdiff_t stride; // Bytes from one stored row to the next.
  int type;         // Only the right operand may have a type other than F32.
  bool by_depth;    // True if transposed: a stored row holds one depth of every line, rather than one whole line.
} operand;

typedef struct {
  operand left, right;
  int depth;
} term;

typedef struct {
  float *data;
  ptrdiff_t row_step, column_step; // In floats.
  bool accumulate;
} destination;

// A block of an operand: `lines` lines from `line` on, and `depth` values of each from `depth_from` on.
typedef struct {
  int line, lines, depth_from, depth;
} window;

// How many columns of the right operand are dequantized and packed at a time.
enum { BLOCK_COLUMNS = 288 };

// Returns the length, a multiple of GROUP, that splits `total` evenly into as few parts of at most `limit` as possible.
static inline int even_part(int total, int limit) {
  return ceil_div(ceil_div(total, ceil_div(total, limit)), GROUP) * GROUP;
}

static inline operand by_line(const float *data, ptrdiff_t floats) {
  return (operand){(const char *)data, floats * sizeof(float), F32, false};
}

static inline operand by_depth(const float *data, ptrdiff_t floats) {
  return (operand){(const char *)data, floats * sizeof(float), F32, true};
}

// Computes the given rows and columns of the sum of `count` products, on the calling thread. `columns` must start at a
// multiple of GROUP.
void multiply(destination out, const term *terms, int count, span rows, span columns);
