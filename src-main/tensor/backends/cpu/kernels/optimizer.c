// The gradient norm and the AdamW update. Their cost does not depend on the batch, and is limited by memory bandwidth,
// so each kernel makes a single pass.
#include "ggml.h"
#include "vector.h"

// Input: a matrix. Result: the squared L2 norm of each row.
KERNEL(squared_norms) {
  const int width = result->inputs[0]->shape[0];
  const int64_t rows = result->shape[1];
  const unsigned mode = flush_subnormals();
  for (int64_t row = split_point(rows, thread, threads); row < split_point(rows, thread + 1, threads); row++) {
    const float *values = (const float *)result->inputs[0]->data + row * width;
    ((float *)result->data)[row] = dot(values, values, width);
  }
  restore_subnormals(mode);
}

// Inputs: the weights, their gradient, and both moments. All but the gradient are updated in place.
// Arguments: the values of an `AdamStep` (primitives.ts), in order.
KERNEL(adamw) {
  const float *step = result->arguments, *gradients = result->inputs[1]->data;
  const vec beta1 = splat(step[1]), beta2 = splat(step[2]), epsilon = splat(step[3]);
  const vec decay_factor = splat(1 - step[0] * step[4]), step_size = splat(-step[0] * step[5]);
  const vec correction2 = splat(step[6]), scale = splat(step[7]);
  const vec one_minus_beta1 = splat(1 - step[1]), one_minus_beta2 = splat(1 - step[2]);
  float *weights = result->data, *first_moments = result->inputs[2]->data, *second_moments = result->inputs[3]->data;
  const int width = result->shape[0];
  const int64_t rows = result->shape[1];
  const unsigned mode = flush_subnormals();
  for (int64_t row = split_point(rows, thread, threads); row < split_point(rows, thread + 1, threads); row++) {
    for (int64_t i = row * width, left = width; left > 0; i += LANES, left -= LANES) {
      const vec gradient = times(load_up_to(gradients + i, left), scale);
      const vec first = mul_add(load_up_to(first_moments + i, left), beta1, times(gradient, one_minus_beta1));
      const vec second =
          mul_add(load_up_to(second_moments + i, left), beta2, times(times(gradient, gradient), one_minus_beta2));
      const vec direction = divide(first, add(square_root(times(second, correction2)), epsilon));
      store_up_to(first_moments + i, first, left);
      store_up_to(second_moments + i, second, left);
      store_up_to(weights + i, mul_add(direction, step_size, times(load_up_to(weights + i, left), decay_factor)), left);
    }
  }
  restore_subnormals(mode);
}
