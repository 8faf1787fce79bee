// The inputs that the gated delta rule's kernels share. tensor/delta-rule.ts defines the rule.
#pragma once
#include <math.h>
#include "ggml.h"
#include "vector.h"

enum { MAX_DELTA_SIZE = 256 };
#define LENGTH_EPSILON 1e-6f

typedef struct {
  const float *mixed, *log_decay, *strength;
  int size, heads, key_heads;
  int64_t width, tokens;
} delta_inputs;

// The first three inputs of each kernel are `mixed`, the log decays and the strengths. Its argument is the number of
// key heads.
static inline delta_inputs read_delta_inputs(const tensor *result) {
  const tensor *mixed = result->inputs[0], *strength = result->inputs[2];
  const int heads = (int)strength->shape[0], key_heads = (int)result->arguments[0];
  return (delta_inputs){.mixed = mixed->data,
                        .log_decay = result->inputs[1]->data,
                        .strength = strength->data,
                        .size = (int)mixed->shape[0] / (2 * key_heads + heads),
                        .heads = heads,
                        .key_heads = key_heads,
                        .width = mixed->shape[0],
                        .tokens = mixed->shape[1]};
}

// The offsets in `mixed` of the query, key and value that one value head reads.
static inline int64_t query_at(const delta_inputs *in, int64_t token, int head) {
  return token * in->width + head % in->key_heads * in->size;
}
static inline int64_t key_at(const delta_inputs *in, int64_t token, int head) {
  return query_at(in, token, head) + in->key_heads * in->size;
}
static inline int64_t value_at(const delta_inputs *in, int64_t token, int head) {
  return token * in->width + (2 * in->key_heads + head) * in->size;
}

// Writes `row` scaled to the given length, and returns the factor that did so.
static inline float set_length(float *out, const float *row, int size, float length) {
  const float factor = length / sqrtf(dot(row, row, size) + LENGTH_EPSILON);
  for (int i = 0; i < size; i += LANES) {
    store_up_to(out + i, times(load_up_to(row + i, size - i), splat(factor)), size - i);
  }
  return factor;
}
