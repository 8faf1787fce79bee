// What follows a step's gradient. It costs the same for any batch, and is bound by memory, so each makes one pass.
#include "ggml.h"
#include "vector.h"

// Input: rows. Result: the sum of each row's squares.
KERNEL(squared_lengths) {
  const int width = result->inputs[0]->shape[0];
  const int64_t rows = result->shape[1];
  const unsigned mode = flush_subnormals();
  for (int64_t row = share(rows, thread, threads); row < share(rows, thread + 1, threads); row++) {
    const float *values = (const float *)result->inputs[0]->data + row * width;
    ((float *)result->data)[row] = dot(values, values, width);
  }
  restore_subnormals(mode);
}

// Inputs: the weights, their gradient, and both moments. All but the gradient change. Arguments: an `AdamStep`, in order.
KERNEL(adamw) {
  const float *given = result->arguments, *gradients = result->inputs[1]->data;
  const vec beta1 = splat(given[1]), beta2 = splat(given[2]), epsilon = splat(given[3]);
  const vec kept = splat(1 - given[0] * given[4]), stride = splat(-given[0] * given[5]);
  const vec correction2 = splat(given[6]), scale = splat(given[7]), rest1 = splat(1 - given[1]), rest2 = splat(1 - given[2]);
  float *weights = result->data, *firsts = result->inputs[2]->data, *seconds = result->inputs[3]->data;
  const int width = result->shape[0];
  const int64_t rows = result->shape[1];
  const unsigned mode = flush_subnormals();
  for (int64_t row = share(rows, thread, threads); row < share(rows, thread + 1, threads); row++) {
    for (int64_t i = row * width, left = width; left > 0; i += LANES, left -= LANES) {
      const vec gradient = times(load_up_to(gradients + i, left), scale);
      const vec first = times_plus(load_up_to(firsts + i, left), beta1, times(gradient, rest1));
      const vec second = times_plus(load_up_to(seconds + i, left), beta2, times(times(gradient, gradient), rest2));
      const vec direction = divide(first, add(square_root(times(second, correction2)), epsilon));
      store_up_to(firsts + i, first, left);
      store_up_to(seconds + i, second, left);
      store_up_to(weights + i, times_plus(direction, stride, times(load_up_to(weights + i, left), kept)), left);
    }
  }
  restore_subnormals(mode);
}
