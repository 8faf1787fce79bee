// RMSNorm and gated activations, each fused into one kernel where stock ggml operations would take several passes.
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
  for (int64_t row = split_point(rows, thread, threads); row < split_point(rows, thread + 1, threads); row++) {
    const float *input = (const float *)result->inputs[0]->data + row * width;
    float *out = (float *)result->data + row * width;
    const vec scale = splat(inverse_rms(input, width, result->arguments[0]));
    for (int i = 0, left = width; left > 0; i += LANES, left -= LANES) {
      store_up_to(out + i, times(times(load_up_to(input + i, left), scale), load_up_to(weight + i, left)), left);
    }
  }
}

// Inputs: rows, a weight, and the gradient of the norm's result. Argument: epsilon.
KERNEL(rms_norm_backward) {
  const int width = result->shape[0];
  const float *weight = result->inputs[1]->data;
  const int64_t rows = rows_of(result);
  for (int64_t row = split_point(rows, thread, threads); row < split_point(rows, thread + 1, threads); row++) {
    const float *input = (const float *)result->inputs[0]->data + row * width;
    const float *gradient = (const float *)result->inputs[2]->data + row * width;
    float *out = (float *)result->data + row * width;
    const float scale = inverse_rms(input, width, result->arguments[0]);
    for (int i = 0, left = width; left > 0; i += LANES, left -= LANES) {
      const vec scaled = times(load_up_to(gradient + i, left), splat(scale));
      store_up_to(out + i, times(scaled, load_up_to(weight + i, left)), left);
    }
    // The norm is invariant to the scale of a row, so remove the gradient's component along the row.
    const vec along = splat(-dot(out, input, width) * scale * scale / width);
    for (int i = 0, left = width; left > 0; i += LANES, left -= LANES) {
      store_up_to(out + i, mul_add(load_up_to(input + i, left), along, load_up_to(out + i, left)), left);
    }
  }
}

// SiLU is x · sigmoid(x), and the tanh form of GELU is x · sigmoid(a·x + b·x³). `coefficients` holds a and b.
INLINE vec gate_activation(vec x, const float coefficients[2], vec *derivative) {
  const vec square = times(x, x);
  const vec logistic = sigmoid(times(x, mul_add(square, splat(coefficients[1]), splat(coefficients[0]))));
  const vec value = times(x, logistic);
  const vec chain_factor =
      times(subtract(splat(1), logistic), mul_add(square, splat(3 * coefficients[1]), splat(coefficients[0])));
  *derivative = mul_add(value, chain_factor, logistic);
  return value;
}

// Returns 1 where x ≤ limit, and 0 elsewhere, which is the derivative of a clamp.
INLINE vec at_most(vec x, vec limit) { return add(copy_sign(splat(0.5f), subtract(limit, x)), splat(0.5f)); }

INLINE void run_gate(tensor *result, const bool backward, const bool clamped, int thread, int threads) {
  const tensor *first = result->inputs[0];
  const int width = first->shape[0];
  const int64_t rows = rows_of(first);
  const float *gates = first->data, *ups = result->inputs[1]->data;
  const float coefficients[] = {result->arguments[0], result->arguments[1]};
  const vec limit = splat(result->arguments[2]), offset = splat(result->arguments[3]);
  const float *gradients = backward ? result->inputs[2]->data : NULL;
  float *out = result->data;
  const unsigned mode = flush_subnormals();
  for (int64_t row = split_point(rows, thread, threads); row < split_point(rows, thread + 1, threads); row++) {
    for (int64_t i = row * width, left = width; left > 0; i += LANES, left -= LANES) {
      vec gate = load_up_to(gates + i, left), up = load_up_to(ups + i, left), derivative;
      vec value = gate_activation(clamped ? vec_min(limit, gate) : gate, coefficients, &derivative);
      if (clamped && backward) {
        derivative = times(derivative, at_most(gate, limit));
        value = times(value, at_most(copy_sign(up, limit), limit));
      }
      if (clamped) up = add(vec_max(subtract(splat(0), limit), vec_min(limit, up)), offset);
      store_up_to(out + i, times(up, backward ? times(derivative, load_up_to(gradients + i, left)) : value), left);
      if (backward) store_up_to(out + rows * width + i, times(load_up_to(gradients + i, left), value), left);
    }
  }
  restore_subnormals(mode);
}

// Inputs: gate and up. Arguments: a `GateActivation`, whose limit is 0 if it has none. Result: activation(gate) · up.
KERNEL(gate) { run_gate(result, false, result->arguments[2] > 0, thread, threads); }

// Inputs: gate, up, and the gradient of `gate`'s result. Result: the gradient of gate, followed by that of up.
KERNEL(gate_backward) { run_gate(result, true, result->arguments[2] > 0, thread, threads); }
