// The linear layers and layer norms of a network that is never trained. See frozen.ts.
#include <math.h>
#include "integer.h"
#include "multiply.h"
#include "vector.h"

enum { NO_ACTIVATION, SIGMOID_FORM, EXACT_GELU };

// Unlike a trained model's, these weights are multiplied as integers even if they are stored in 16-bit floats.
static void multiply_block(destination out, const term *product, span rows, span columns) {
#if defined(HAS_PAIR_PRODUCTS) && !defined(WHETSTONE_BF16)
  if (product->right.type != F32) {
    multiply_in_integers(out, product, rows, columns);
    return;
  }
#endif
  multiply(out, product, 1, rows, columns);
}

// Applies the bias, the activation and the residual to a block of the result, while it is still in the cache.
static void finish_block(const tensor *result, span rows, span columns) {
  const int activation = result->arguments[0];
  const vec linear = splat(result->arguments[1]), cubic = splat(result->arguments[2]);
  const bool has_bias = result->arguments[3] != 0;
  const float *bias = has_bias ? result->inputs[2]->data : NULL;
  const float *residual = result->inputs[2 + has_bias] ? result->inputs[2 + has_bias]->data : NULL;
  float *out = result->data;
  for (int row = rows.first; row < rows.end; row++) {
    for (int column = columns.first; column < columns.end; column += LANES) {
      const ptrdiff_t at = row * result->shape[0] + column;
      const int left = columns.end - column;
      vec x = load_up_to(out + at, left), density;
      if (bias) x = add(x, load_up_to(bias + column, left));
      if (activation == SIGMOID_FORM) x = times(x, sigmoid(times(x, mul_add(times(x, x), cubic, linear))));
      if (activation == EXACT_GELU) x = times(x, normal_cdf(x, &density));
      store_up_to(out + at, residual ? add(x, load_up_to(residual + at, left)) : x, left);
    }
  }
}

// Inputs: an input [inputs, tokens], a weight [inputs, outputs], an optional bias, and an optional residual.
// Arguments: the kind of activation, the two coefficients of a sigmoid form, and 1 if there is a bias.
KERNEL(frozen_linear) {
  const tensor *input = result->inputs[0], *weight = result->inputs[1];
  const int columns = result->shape[0], rows = result->shape[1];
  const operand weights = {weight->data, weight->strides[1], weight->type, false};
  const term product = {by_line(input->data, input->shape[0]), weights, input->shape[0]};
  // Each part of the rows unpacks the weights again, so there are only as many parts as keep the threads equally busy.
  const int width = even_part(columns, BLOCK_COLUMNS), across = ceil_div(columns, width);
  int down = 1;
  while (8 * across * down < 7 * threads * ceil_div(across * down, threads)) down++;
  const unsigned mode = flush_subnormals();
  for (int task = thread; task < across * down; task += threads) {
    const int x = task / down, y = task % down;
    const span own_rows = {split_point(rows, y, down), split_point(rows, y + 1, down)};
    const span own_columns = {x * width, min_int((x + 1) * width, columns)};
    multiply_block((destination){result->data, columns, 1, false}, &product, own_rows, own_columns);
    finish_block(result, own_rows, own_columns);
  }
  restore_subnormals(mode);
}

// Inputs: rows, a weight and a bias. Argument: epsilon.
KERNEL(layer_norm) {
  const int width = result->shape[0];
  const float *weight = result->inputs[1]->data, *bias = result->inputs[2]->data;
  const int64_t rows = result->shape[1] * result->shape[2] * result->shape[3];
  for (int64_t row = split_point(rows, thread, threads); row < split_point(rows, thread + 1, threads); row++) {
    const float *input = (const float *)result->inputs[0]->data + row * width;
    float *out = (float *)result->data + row * width;
    vec sum = splat(0);
    for (int i = 0; i < width; i += LANES) sum = add(sum, load_up_to(input + i, width - i));
    const vec mean = splat(sum_lanes(sum) / width);
    for (int i = 0; i < width; i += LANES) {
      store_up_to(out + i, subtract(load_up_to(input + i, width - i), mean), width - i);
    }
    const vec scale = splat(1 / sqrtf(dot(out, out, width) / width + result->arguments[0]));
    for (int i = 0, left = width; left > 0; i += LANES, left -= LANES) {
      const vec normalised = times(load_up_to(out + i, left), scale);
      store_up_to(out + i, mul_add(normalised, load_up_to(weight + i, left), load_up_to(bias + i, left)), left);
    }
  }
}
