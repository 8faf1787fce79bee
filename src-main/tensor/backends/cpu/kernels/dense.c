// The forecaster's kernels: batched f32 matrix products, and GELU. See dense.ts.
#include "direct.h"
#include "vector.h"

// Inputs: left [depth, rows, batches] and right [columns, depth, batches]. An input with a single batch is broadcast.
// Argument: 1 if left is transposed, as [rows, depth, batches].
// Result: [columns, rows, batches, parts]. Each part is the product over one slice of the depth; the caller sums them.
KERNEL(matrix_product) {
  const tensor *left = result->inputs[0], *right = result->inputs[1];
  const bool transposed = result->arguments[0] != 0;
  const int columns = result->shape[0], rows = result->shape[1], batches = result->shape[2], parts = result->shape[3];
  const int64_t depth = right->shape[1], strips = ceil_div(rows, DIRECT_ROWS), total = strips * batches * parts;
  const int64_t end = split_point(total, thread + 1, threads);
  const unsigned mode = flush_subnormals();
  for (int64_t strip = split_point(total, thread, threads); strip < end; strip += strips - strip % strips) {
    const int64_t matrix = strip / strips, batch = matrix % batches, from = split_point(depth, matrix / batches, parts);
    direct whole = {.row_step = transposed ? 1 : depth, .depth_step = transposed ? rows : 1, .columns = columns};
    whole.right_stride = whole.out_stride = columns;
    whole.depth = split_point(depth, matrix / batches + 1, parts) - from;
    whole.left = (const float *)left->data + batch % left->shape[2] * rows * depth + from * whole.depth_step;
    whole.right = (const float *)right->data + (batch % right->shape[2] * depth + from) * columns;
    whole.out = (float *)result->data + matrix * rows * columns;
    const int64_t last = (end - matrix * strips) * DIRECT_ROWS;
    multiply_directly(whole, strip % strips * DIRECT_ROWS, last < rows ? last : rows);
  }
  restore_subnormals(mode);
}

// Computes GELU of the sum of `terms`, which are a bias and one or two matrices. If `gradient` is not NULL, it computes
// the backward pass instead: GELU's derivative times `gradient`.
INLINE void activate(tensor *result, const tensor *const *terms, const float *gradient, int thread, int threads) {
  const int width = result->shape[0];
  const float *bias = terms[0]->data, *first = terms[1]->data, *second = terms[2] ? terms[2]->data : NULL;
  float *out = result->data;
  const int64_t rows = result->shape[1], end = split_point(rows, thread + 1, threads) * width;
  const unsigned mode = flush_subnormals();
  for (int64_t row = split_point(rows, thread, threads) * width; row < end; row += width) {
    for (int i = 0, left = width; left > 0; i += LANES, left -= LANES) {
      vec x = add(load_up_to(first + row + i, left), load_up_to(bias + i, left)), density;
      if (second) x = add(x, load_up_to(second + row + i, left));
      const vec cdf = normal_cdf(x, &density);
      const vec value =
          gradient ? times(load_up_to(gradient + row + i, left), mul_add(x, density, cdf)) : times(x, cdf);
      store_up_to(out + row + i, value, left);
    }
  }
  restore_subnormals(mode);
}

// Inputs: a bias [width], and one or two terms [width, rows]. Result: GELU of their sum.
KERNEL(gelu) { activate(result, result->inputs, NULL, thread, threads); }

// Inputs: the gradient of `gelu`'s result, and then its inputs. Result: the gradient of their sum.
KERNEL(gelu_backward) { activate(result, result->inputs + 1, result->inputs[0]->data, thread, threads); }
