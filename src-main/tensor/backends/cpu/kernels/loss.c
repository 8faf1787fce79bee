// The cross-entropy of rows of logits, and its gradient in their place.
#include <float.h>
#include <math.h>
#include "ggml.h"
#include "vector.h"

// The logits from `at` on, with −∞ past the end of the row.
INLINE vec logits_at(const float *row, int at, int width, float cap, vec *slope) {
  const vec values = capped(load_up_to(row + at, width - at), cap, slope);
  return width - at >= LANES ? values : keep_lanes(values, 0, width - at, splat(-INFINITY));
}

INLINE float first_lane(vec values) {
  float lanes[LANES];
  store(lanes, values);
  return lanes[0];
}

// Inputs: logits [vocabulary, tokens] and targets. Argument: the cap.
// Result: each target's log-probability, then the log of each softmax's sum.
KERNEL(log_probabilities) {
  const int width = result->inputs[0]->shape[0], tokens = result->inputs[0]->shape[1];
  const int32_t *targets = result->inputs[1]->data;
  const float cap = result->arguments[0];
  float *out = result->data;
  const unsigned mode = flush_subnormals();
  for (int token = share(tokens, thread, threads); token < share(tokens, thread + 1, threads); token++) {
    const float *row = (const float *)result->inputs[0]->data + (ptrdiff_t)token * width;
    vec tops = splat(-FLT_MAX), slope;
    for (int at = 0; at < width; at += LANES) tops = higher(logits_at(row, at, width, 0, &slope), tops);
    float lanes[LANES], top = -FLT_MAX;
    store(lanes, capped(tops, cap, &slope));
    for (int i = 0; i < LANES; i++) top = fmaxf(top, lanes[i]);

    // A float that had summed the whole row would drop its smallest terms.
    double total = 0;
    for (int from = 0; from < width; from += 64 * LANES) {
      vec sum = splat(0);
      for (int at = from; at < smaller(from + 64 * LANES, width); at += LANES) {
        sum = add(sum, exponential(subtract(logits_at(row, at, width, cap, &slope), splat(top))));
      }
      total += sum_lanes(sum);
    }
    out[token] = first_lane(capped(splat(row[targets[token]]), cap, &slope)) - top - log(total);
    out[tokens + token] = top + log(total);
  }
  restore_subnormals(mode);
}

// Inputs: the logits, which it replaces, the targets, and the result above. Argument: the cap.
// Result: the probabilities, less 1 at the targets, back through the cap.
KERNEL(prediction_errors) {
  const int width = result->shape[0], tokens = result->shape[1];
  const int32_t *targets = result->inputs[1]->data;
  const float *known = result->inputs[2]->data, cap = result->arguments[0];
  const unsigned mode = flush_subnormals();
  for (int token = share(tokens, thread, threads); token < share(tokens, thread + 1, threads); token++) {
    float *row = (float *)result->data + (ptrdiff_t)token * width;
    vec slope;
    capped(splat(row[targets[token]]), cap, &slope);
    const float at_target = expm1f(known[token]) * first_lane(slope);
    for (int at = 0; at < width; at += LANES) {
      const vec probability = exponential(subtract(logits_at(row, at, width, cap, &slope), splat(known[tokens + token])));
      store_up_to(row + at, times(probability, slope), width - at);
    }
    row[targets[token]] = at_target;
  }
  restore_subnormals(mode);
}
