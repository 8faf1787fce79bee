// Norms and gates, each in one pass where stock operations would take several.
#include <math.h>
#include "ggml.h"
#include "vector.h"

static int64_t rows_of(const tensor *of) { return of->shape[1] * of->shape[2] * of->shape[3]; }

static float inverse_rms(const float *row, int width, float epsilon) {
  return 1 / sqrtf(dot(row, row, width) / width + epsilon);
}

// Inputs: rows and a weight. Argument: epsilon.
KERNEL(rms_norm) {
  const int width = result->shape[0];
  const float *weight = result->inputs[1]->data;
  const int64_t rows = rows_of(result);
  for (int64_t row = share(rows, thread, threads); row < share(rows, thread + 1, threads); row++) {
    const float *input = (const float *)result->inputs[0]->data + row * width;
    float *out = (float *)result->data + row * width;
    const vec scale = splat(inverse_rms(input, width, result->arguments[0]));
    for (int i = 0, left = width; left > 0; i += LANES, left -= LANES) {
      store_up_to(out + i, times(times(load_up_to(input + i, left), scale), load_up_to(weight + i, left)), left);
    }
  }
}

// Inputs: rows, a weight, and the gradient of the norm's result. Argument: epsilon.
KERNEL(rms_norm_back) {
  const int width = result->shape[0];
  const float *weight = result->inputs[1]->data;
  const int64_t rows = rows_of(result);
  for (int64_t row = share(rows, thread, threads); row < share(rows, thread + 1, threads); row++) {
    const float *input = (const float *)result->inputs[0]->data + row * width;
    const float *gradient = (const float *)result->inputs[2]->data + row * width;
    float *out = (float *)result->data + row * width;
    const float scale = inverse_rms(input, width, result->arguments[0]);
    for (int i = 0, left = width; left > 0; i += LANES, left -= LANES) {
      const vec scaled = times(load_up_to(gradient + i, left), splat(scale));
      store_up_to(out + i, times(scaled, load_up_to(weight + i, left)), left);
    }
    // Lengthening a row changes nothing, so the gradient loses its part along the row.
    const vec along = splat(-dot(out, input, width) * scale * scale / width);
    for (int i = 0, left = width; left > 0; i += LANES, left -= LANES) {
      store_up_to(out + i, times_plus(load_up_to(input + i, left), along, load_up_to(out + i, left)), left);
    }
  }
}

// Inputs: gate, up, and the gradient of silu(gate) · up. Result: the gradient of gate, then that of up.
KERNEL(swiglu_back) {
  const tensor *first = result->inputs[0];
  const int width = first->shape[0];
  const int64_t rows = rows_of(first);
  const float *gates = first->data, *ups = result->inputs[1]->data, *gradients = result->inputs[2]->data;
  float *to_gate = result->data, *to_up = to_gate + rows * width;
  const vec one = splat(1);
  const unsigned mode = flush_subnormals();
  for (int64_t row = share(rows, thread, threads); row < share(rows, thread + 1, threads); row++) {
    for (int64_t i = row * width, left = width; left > 0; i += LANES, left -= LANES) {
      const vec gate = load_up_to(gates + i, left), gradient = load_up_to(gradients + i, left);
      const vec sigmoid = V(div_ps)(one, add(one, exponential(subtract(splat(0), gate))));
      const vec silu = times(gate, sigmoid);
      const vec slope = times_plus(silu, subtract(one, sigmoid), sigmoid);
      store_up_to(to_gate + i, times(times(gradient, load_up_to(ups + i, left)), slope), left);
      store_up_to(to_up + i, times(gradient, silu), left);
    }
  }
  restore_subnormals(mode);
}
