// The cross-entropy of rows of logits, and its gradient, which overwrites the logits.
#include <float.h>
#include <math.h>
#include "ggml.h"
#include "vector.h"

// Loads and soft-caps LANES logits from `at` on, with −∞ past the end of the row.
INLINE vec logits_at(const float *row, int at, int width, float cap, vec *derivative) {
  const vec values = soft_cap(load_up_to(row + at, width - at), cap, derivative);
  return width - at >= LANES ? values : keep_lanes(values, 0, width - at, splat(-INFINITY));
}

INLINE float first_lane(vec values) {
  float lanes[LANES];
  store(lanes, values);
  return lanes[0];
}

// Inputs: logits [vocabulary, tokens] and targets. Argument: the soft cap, or 0 for none.
// Result: each target's log-probability, followed by each row's log-sum-exp.
KERNEL(log_probabilities) {
  const int width = result->inputs[0]->shape[0], tokens = result->inputs[0]->shape[1];
  const int32_t *targets = result->inputs[1]->data;
  const float cap = result->arguments[0];
  float *out = result->data;
  const unsigned mode = flush_subnormals();
  for (int token = split_point(tokens, thread, threads); token < split_point(tokens, thread + 1, threads); token++) {
    const float *row = (const float *)result->inputs[0]->data + (ptrdiff_t)token * width;
    vec maxima = splat(-FLT_MAX), derivative;
    for (int at = 0; at < width; at += LANES) maxima = vec_max(logits_at(row, at, width, 0, &derivative), maxima);
    float lanes[LANES], max_logit = -FLT_MAX;
    store(lanes, soft_cap(maxima, cap, &derivative));
    for (int i = 0; i < LANES; i++) max_logit = fmaxf(max_logit, lanes[i]);

    // Sum in blocks, with a double for the total. A single float sum of the whole row would lose its smallest terms.
    double total = 0;
    for (int from = 0; from < width; from += 64 * LANES) {
      vec sum = splat(0);
      for (int at = from; at < min_int(from + 64 * LANES, width); at += LANES) {
        sum = add(sum, exponential(subtract(logits_at(row, at, width, cap, &derivative), splat(max_logit))));
      }
      total += sum_lanes(sum);
    }
    out[token] = first_lane(soft_cap(splat(row[targets[token]]), cap, &derivative)) - max_logit - log(total);
    out[tokens + token] = max_logit + log(total);
  }
  restore_subnormals(mode);
}

// Inputs: the logits, which it overwrites, the targets, and the result of `log_probabilities`. Argument: the soft cap.
// Result: the gradient of the cross-entropy with respect to the logits. That is the probabilities, minus 1 at the
// targets, times the derivative of the soft cap.
KERNEL(logit_gradients) {
  const int width = result->shape[0], tokens = result->shape[1];
  const int32_t *targets = result->inputs[1]->data;
  const float *forward = result->inputs[2]->data, cap = result->arguments[0];
  const unsigned mode = flush_subnormals();
  for (int token = split_point(tokens, thread, threads); token < split_point(tokens, thread + 1, threads); token++) {
    float *row = (float *)result->data + (ptrdiff_t)token * width;
    vec derivative;
    soft_cap(splat(row[targets[token]]), cap, &derivative);
    const float at_target = expm1f(forward[token]) * first_lane(derivative);
    for (int at = 0; at < width; at += LANES) {
      const vec probability =
          exponential(subtract(logits_at(row, at, width, cap, &derivative), splat(forward[tokens + token])));
      store_up_to(row + at, times(probability, derivative), width - at);
    }
    row[targets[token]] = at_target;
  }
  restore_subnormals(mode);
}
