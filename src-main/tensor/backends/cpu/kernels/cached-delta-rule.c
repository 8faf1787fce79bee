// The gated delta rule from stored states. It takes one token at a time, so a token's bits do not depend on where a
// sequence is cut into passes, as they would in the chunks of delta-rule.c.
#include "delta.h"

// How many vectors of a state's columns are updated together. Each column is a recurrence of its own.
enum { VECTORS = 4, COLUMNS = VECTORS * LANES };

typedef struct {
  int32_t first, end, from, to;
} run;

typedef struct {
  float query[MAX_DELTA_SIZE], key[MAX_DELTA_SIZE];
  float decay, strength, score;
} step;

// Updates `count` columns of a state that has `size` rows, and writes their outputs.
INLINE void update_columns(float *state, int size, const step *by, const float *value, float *out, int count) {
  vec recalled[VECTORS], read[VECTORS], written[VECTORS];
  UNROLL for (int v = 0; v < VECTORS; v++) recalled[v] = read[v] = splat(0);
  for (int row = 0; row < size; row++) {
    UNROLL for (int v = 0; v < VECTORS; v++) {
      const vec old = load_up_to(state + row * size + v * LANES, count - v * LANES);
      recalled[v] = mul_add(old, splat(by->key[row]), recalled[v]);
      read[v] = mul_add(old, splat(by->query[row]), read[v]);
    }
  }
  const vec decay = splat(by->decay);
  UNROLL for (int v = 0; v < VECTORS; v++) {
    const int left = count - v * LANES;
    const vec error = mul_add(recalled[v], splat(-by->decay), load_up_to(value + v * LANES, left));
    written[v] = times(error, splat(by->strength));
    store_up_to(out + v * LANES, mul_add(written[v], splat(by->score), times(read[v], decay)), left);
  }
  for (int row = 0; row < size; row++) {
    const vec key = splat(by->key[row]);
    UNROLL for (int v = 0; v < VECTORS; v++) {
      float *at = state + row * size + v * LANES;
      const int left = count - v * LANES;
      store_up_to(at, mul_add(key, written[v], times(load_up_to(at, left), decay)), left);
    }
  }
}

static void take_token(const delta_inputs *in, int64_t token, int head, float *state, float *out) {
  const int size = in->size;
  const float *value = in->mixed + value_at(in, token, head);
  step by;
  set_length(by.query, in->mixed + query_at(in, token, head), size, 1 / sqrtf((float)size));
  set_length(by.key, in->mixed + key_at(in, token, head), size, 1);
  by.decay = expf(in->log_decay[token * in->heads + head]);
  by.strength = in->strength[token * in->heads + head];
  by.score = dot(by.query, by.key, size);
  int at = 0;
  for (; at + COLUMNS <= size; at += COLUMNS) update_columns(state + at, size, &by, value + at, out + at, COLUMNS);
  if (at < size) update_columns(state + at, size, &by, value + at, out + at, size - at);
}

// Inputs: those of delta.h, the runs, and the states as [size × size × heads, rows], which it updates.
// Result: the output, as [size, heads, tokens].
KERNEL(cached_delta_rule) {
  const delta_inputs in = read_delta_inputs(result);
  const run *runs = result->inputs[3]->data;
  const int64_t floats = in.size * in.size, row_floats = result->inputs[4]->shape[0];
  const unsigned mode = flush_subnormals();
  for (int head = thread; head < in.heads; head += threads) {
    float *states = (float *)result->inputs[4]->data + head * floats;
    for (const run *each = runs; each < runs + result->inputs[3]->shape[1]; each++) {
      float *state = states + each->to * row_floats;
      if (each->from != each->to) memcpy(state, states + each->from * row_floats, floats * sizeof(float));
      for (int64_t token = each->first; token < each->end; token++) {
        take_token(&in, token, head, state, (float *)result->data + (token * in.heads + head) * in.size);
      }
    }
  }
  restore_subnormals(mode);
}
