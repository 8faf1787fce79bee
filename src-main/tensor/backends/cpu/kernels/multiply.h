// The matrix product that every costly kernel is made of: out[row][column] = Σ left(row, k) · right(column, k).
#pragma once
#include "ggml.h"
#include "unpack.h"

// One side of a product. Its lines are the result's rows (left) or columns (right), and its depth is summed over.
typedef struct {
  const char *data;
  ptrdiff_t stride; // Bytes from one stored row to the next.
  int type;         // Only the right side may be other than F32.
  bool by_depth;    // Whether a stored row holds one depth of every line, rather than one whole line.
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

// Some lines of an operand, over some of its depth.
typedef struct {
  int line, lines, depth_from, depth;
} window;

// The columns of the right side that are unpacked at a time.
enum { BLOCK_COLUMNS = 288 };

// The length that cuts `total` into the fewest parts of at most `most`, evenly and at whole groups.
static inline int even_part(int total, int most) {
  return parts_of(parts_of(total, parts_of(total, most)), GROUP) * GROUP;
}

static inline operand by_line(const float *data, ptrdiff_t floats) {
  return (operand){(const char *)data, floats * sizeof(float), F32, false};
}

static inline operand by_depth(const float *data, ptrdiff_t floats) {
  return (operand){(const char *)data, floats * sizeof(float), F32, true};
}

// Computes a rectangle of the sum of `count` products, on the calling thread. `columns` starts at a multiple of GROUP.
void multiply(destination out, const term *terms, int count, span rows, span columns);
