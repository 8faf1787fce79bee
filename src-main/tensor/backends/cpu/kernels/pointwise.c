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

// SiLU is x · sigmoid(x), and the tanh form of GELU is x · sigmoid(a·x + b·x³). `curve` holds a and b.
INLINE vec gate_curve(vec x, const float curve[2], vec *slope) {
  const vec square = times(x, x);
  const vec share = sigmoid(times(x, times_plus(square, splat(curve[1]), splat(curve[0])))), value = times(x, share);
  const vec bend = times(subtract(splat(1), share), times_plus(square, splat(3 * curve[1]), splat(curve[0])));
  *slope = times_plus(value, bend, share);
  return value;
}

INLINE void run_gate(tensor *result, const bool backward, int thread, int threads) {
  const tensor *first = result->inputs[0];
  const int width = first->shape[0];
  const int64_t rows = rows_of(first);
  const float *gates = first->data, *ups = result->inputs[1]->data, curve[] = {result->arguments[0], result->arguments[1]};
  const float *gradients = backward ? result->inputs[2]->data : NULL;
  float *out = result->data;
  const unsigned mode = flush_subnormals();
  for (int64_t row = share(rows, thread, threads); row < share(rows, thread + 1, threads); row++) {
    for (int64_t i = row * width, left = width; left > 0; i += LANES, left -= LANES) {
      vec slope;
      const vec value = gate_curve(load_up_to(gates + i, left), curve, &slope), up = load_up_to(ups + i, left);
      store_up_to(out + i, times(up, backward ? times(slope, load_up_to(gradients + i, left)) : value), left);
      if (backward) store_up_to(out + rows * width + i, times(load_up_to(gradients + i, left), value), left);
    }
  }
  restore_subnormals(mode);
}

// Inputs: gate and up. Arguments: the curve. Result: curve(gate) · up.
KERNEL(gate) { run_gate(result, false, thread, threads); }

// Inputs: the same, and the gradient of that result. Result: the gradient of gate, then that of up.
KERNEL(gate_back) { run_gate(result, true, thread, threads); }
