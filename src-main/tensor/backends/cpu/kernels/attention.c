// Attention over a token tree (token-tree.ts), in the manner of FlashAttention: scores are computed one block at a
// time, with an online softmax. Keys that no query of a block attends to are skipped. Scores are stored as
// [key][query], so that each SIMD lane has its own query and the softmax needs no reduction across lanes.
#include <float.h>
#include <math.h>
#include "direct.h"
#include "vector.h"

// QUERIES and KEYS are the size of a block of scores. operations.ts rejects a head larger than MAX_HEAD_SIZE.
enum { QUERIES = 32, KEYS = 96, MAX_HEAD_SIZE = 512 };

typedef float scores[KEYS][QUERIES];

// One head, and one block of its queries.
typedef struct {
  const float *query, *key, *value; // The block's first query, and the head's first key and value.
  const int32_t *starts, *ends;     // For each key, the first query that attends to it, and one past the last.
  const float *positions;
  int size, first, count;
  int key_end;                 // One past the last key that any of the block's queries attends to.
  ptrdiff_t stride, kv_stride; // Floats from one token to the next.
  ptrdiff_t offset;            // The block's offset in floats, in any tensor shaped like the queries.
  float scale, window, cap;    // A window or cap of 0 means none.
} block;

static block block_at(const tensor *result, int head, int first) {
  const tensor *query = result->inputs[0], *key = result->inputs[1];
  const int size = query->shape[0], kv_head = head / (query->shape[1] / key->shape[1]);
  const ptrdiff_t stride = size * query->shape[1], offset = first * stride + head * size;
  const int tokens = query->shape[2], count = min_int(QUERIES, tokens - first);
  const int32_t *starts = result->inputs[3]->data;
  int key_end = first + count;
  while (key_end < tokens && starts[key_end] < first + count) key_end++;
  return (block){
      .query = (const float *)query->data + offset,
      .key = (const float *)key->data + kv_head * size,
      .value = (const float *)result->inputs[2]->data + kv_head * size,
      .starts = starts,
      .ends = starts + tokens,
      .positions = result->inputs[4]->data,
      .size = size,
      .first = first,
      .count = count,
      .key_end = key_end,
      .stride = stride,
      .kv_stride = size * key->shape[1],
      .offset = offset,
      .scale = result->arguments[0],
      .window = result->arguments[1],
      .cap = result->arguments[2],
  };
}

// Advances `keys` to the next range of keys that some query of the block attends to. Returns false if there is none.
static bool next_keys(const block *b, span *keys) {
  const int last = b->first + b->count;
  int first = keys->end;
  // The earliest position inside the sliding window of any of the block's queries.
  float earliest = b->window > 0 ? FLT_MAX : 0;
  for (int query = b->first; query < last && earliest > 0; query++) {
    earliest = fminf(earliest, b->positions[query] - b->window + 1);
  }
  while (first < b->key_end && (b->ends[first] <= b->first || b->positions[first] < earliest)) {
    first = b->ends[first] <= b->first ? b->ends[first] : first + 1;
  }
  int end = first;
  while (end < b->key_end && end - first < KEYS && b->ends[end] > b->first) end++;
  *keys = (span){first, end};
  return end > first;
}

// A block's rows of a tensor shaped like the queries, transposed to [head dimension][query].
typedef float transposed_block[MAX_HEAD_SIZE][QUERIES];
static THREAD_LOCAL ALIGNED transposed_block thread_queries, thread_out_gradient;

static void transpose_block(const block *b, const float *rows, transposed_block out) {
  for (int first = 0; first < QUERIES; first += LANES) {
    for (int at = 0; at < b->size; at += LANES) {
      vec square[LANES];
      UNROLL for (int i = 0; i < LANES; i++) {
        square[i] = first + i < b->count ? load_up_to(rows + (first + i) * b->stride + at, b->size - at) : splat(0);
      }
      transpose(square);
      UNROLL for (int i = 0; i < LANES; i++) store(out[at + i] + first, square[i]);
    }
  }
}

// out[key][query] is the dot product of that key's row of `per_key` with that query's column of `per_query`.
static void dot_all(const block *b, span keys, const float *per_key, transposed_block per_query, scores out) {
  direct product = {per_key + keys.first * b->kv_stride, per_query[0], out[0], b->kv_stride, 1, QUERIES, QUERIES};
  product.columns = ceil_div(b->count, LANES) * LANES, product.depth = b->size;
  multiply_directly(product, 0, keys.end - keys.first);
}

// Adds to each query's row of `out` the sum over `keys` of weights[key][query] times that key's row of `per_key`.
static void add_to_queries(const block *b, span keys, scores weights, const float *per_key, float *out) {
  direct product = {weights[0], per_key + keys.first * b->kv_stride, out, 1, QUERIES, b->kv_stride, b->stride};
  product.columns = b->size, product.depth = keys.end - keys.first, product.accumulate = true;
  multiply_directly(product, 0, b->count);
}

// Adds to each key's row of `out` the sum over queries of weights[key][query] times that query's row of `per_query`.
static void add_to_keys(const block *b, span keys, scores weights, const float *per_query, float *out) {
  direct product = {weights[0], per_query, out + keys.first * b->kv_stride, QUERIES, 1, b->stride, b->kv_stride};
  product.columns = b->size, product.depth = b->count, product.accumulate = true;
  multiply_directly(product, 0, keys.end - keys.first);
}

// Scales and soft-caps raw scores. `derivative` receives the derivative of the result with respect to `raw`.
INLINE vec scaled(const block *b, vec raw, vec *derivative) {
  const vec score = soft_cap(times(raw, splat(b->scale)), b->cap, derivative);
  *derivative = times(*derivative, splat(b->scale));
  return score;
}

// Returns one key's scores for the LANES queries from `lane` on, with −∞ for the queries that do not attend to it.
INLINE vec masked(const block *b, int key, int lane, const float *raw, vec *derivative) {
  const int query = b->first + lane, end = min_int(b->ends[key], b->first + b->count);
  vec score = scaled(b, load(raw + lane), derivative);
  if (b->window > 0) {
    const vec room =
        subtract(splat(b->positions[key] + b->window - 1), load_up_to(b->positions + query, b->count - lane));
    // The added term is zero inside the window. Outside it, the product overflows to −∞.
    score = add(score, times(times(vec_min(room, splat(0)), splat(FLT_MAX)), splat(2)));
  }
  return keep_lanes(score, b->starts[key] - query, end - query, splat(-INFINITY));
}

static void scale_rows(const block *b, float *rows, const float factors[QUERIES]) {
  for (int row = 0; row < b->count; row++) {
    float *values = rows + row * b->stride;
    for (int i = 0; i < b->size; i++) values[i] *= factors[row];
  }
}

static void clear_rows(float *rows, int count, int size, ptrdiff_t stride) {
  for (int row = 0; row < count; row++) memset(rows + row * stride, 0, size * sizeof(float));
}

// A sink is a score that has no value, so it is the softmax's first term. `sink` is null if the head has none.
static void attend(const block *b, const float *sink, float *out, float *log_sums) {
  float running_max[QUERIES], sums[QUERIES], factors[QUERIES];
  for (int i = 0; i < QUERIES; i++) running_max[i] = sink ? *sink : -FLT_MAX, sums[i] = sink ? 1 : 0;
  clear_rows(out, b->count, b->size, b->stride);
  transpose_block(b, b->query, thread_queries);
  ALIGNED scores weights;
  for (span keys = {0, 0}; next_keys(b, &keys);) {
    dot_all(b, keys, b->key, thread_queries, weights);
    for (int lane = 0; lane < b->count; lane += LANES) {
      vec new_max = load(running_max + lane), derivative;
      for (int key = keys.first; key < keys.end; key++) {
        const vec score = masked(b, key, lane, weights[key - keys.first], &derivative);
        store(weights[key - keys.first] + lane, score);
        new_max = vec_max(new_max, score);
      }
      // Online softmax: rescale the sums so far, which were relative to the previous maximum.
      const vec factor = exponential(subtract(load(running_max + lane), new_max));
      vec sum = times(load(sums + lane), factor);
      for (int key = 0; key < keys.end - keys.first; key++) {
        const vec weight = exponential(subtract(load(weights[key] + lane), new_max));
        store(weights[key] + lane, weight);
        sum = add(sum, weight);
      }
      store(running_max + lane, new_max), store(sums + lane, sum), store(factors + lane, factor);
    }
    scale_rows(b, out, factors);
    add_to_queries(b, keys, weights, b->value, out);
  }
  for (int i = 0; i < b->count; i++) factors[i] = 1 / sums[i], log_sums[i] = running_max[i] + logf(sums[i]);
  scale_rows(b, out, factors);
}

static const float *sink_of(const tensor *sinks, int head) { return sinks ? (const float *)sinks->data + head : NULL; }

// Inputs: query [head size, heads, tokens], key, value, the keys' starts and then their ends, the tree's positions, and
// optional sinks [heads]. Arguments: scale, window, cap.
// Result: the output, shaped like the query, followed by each softmax's log-sum-exp as [tokens, heads].
KERNEL(attention) {
  const int64_t *shape = result->inputs[0]->shape;
  const int heads = shape[1], tokens = shape[2];
  float *out = result->data, *log_sums = out + shape[0] * heads * tokens;
  const unsigned mode = flush_subnormals();
  // Later blocks attend to more keys, so blocks are dealt to the threads round-robin to balance the load.
  for (int task = thread; task < heads * ceil_div(tokens, QUERIES); task += threads) {
    const int head = task % heads;
    const block b = block_at(result, head, task / heads * QUERIES);
    attend(&b, sink_of(result->inputs[5], head), out + b.offset, log_sums + (ptrdiff_t)head * tokens + b.first);
  }
  restore_subnormals(mode);
}

typedef struct {
  float *query, *key, *value, *sink;
} gradients;

static void attend_backward(const block *b, const float *sink, const float *out, const float *log_sums,
                            const float *out_gradient, gradients to) {
  float means[QUERIES] = {0};
  for (int i = 0; i < b->count; i++) means[i] = dot(out_gradient + i * b->stride, out + i * b->stride, b->size);
  for (int i = 0; sink && i < b->count; i++) *to.sink -= expf(*sink - log_sums[i]) * means[i];
  clear_rows(to.query, b->count, b->size, b->stride);
  transpose_block(b, b->query, thread_queries), transpose_block(b, out_gradient, thread_out_gradient);
  ALIGNED scores weights, score_gradients;
  for (span keys = {0, 0}; next_keys(b, &keys);) {
    dot_all(b, keys, b->key, thread_queries, weights);
    dot_all(b, keys, b->value, thread_out_gradient, score_gradients);
    for (int lane = 0; lane < b->count; lane += LANES) {
      const vec log_sum = load_up_to(log_sums + lane, b->count - lane), mean = load(means + lane);
      for (int key = 0; key < keys.end - keys.first; key++) {
        vec derivative;
        const vec weight = exponential(subtract(masked(b, keys.first + key, lane, weights[key], &derivative), log_sum));
        store(weights[key] + lane, weight);
        const vec centred = subtract(load(score_gradients[key] + lane), mean);
        store(score_gradients[key] + lane, times(times(weight, derivative), centred));
      }
    }
    add_to_keys(b, keys, weights, out_gradient, to.value);
    add_to_keys(b, keys, score_gradients, b->query, to.key);
    add_to_queries(b, keys, score_gradients, b->key, to.query);
  }
}

// Inputs: the first five of `attention`, its result, the gradient of its output, and the optional sinks.
// Result: the gradients of the query, key, value and sinks, one after another. The key and value gradients have a
// separate copy for each query head of a group, so that no two threads add to the same row. The caller sums them.
KERNEL(attention_backward) {
  const int64_t *shape = result->inputs[0]->shape;
  const int size = shape[0], heads = shape[1], tokens = shape[2], group = heads / result->inputs[1]->shape[1];
  const ptrdiff_t total = (ptrdiff_t)size * heads * tokens;
  const float *out = result->inputs[5]->data, *out_gradient = result->inputs[6]->data;
  float *query_gradient = result->data;
  const unsigned mode = flush_subnormals();
  for (int head = thread; head < heads; head += threads) {
    float *key_gradient = query_gradient + total + head % group * (total / group) + head / group * size;
    float *value_gradient = key_gradient + total, *sink_gradient = query_gradient + 3 * total + head;
    *sink_gradient = 0;
    clear_rows(key_gradient, tokens, size, size * heads / group);
    clear_rows(value_gradient, tokens, size, size * heads / group);
    for (int first = 0; first < tokens; first += QUERIES) {
      const block b = block_at(result, head, first);
      const gradients to = {query_gradient + b.offset, key_gradient, value_gradient, sink_gradient};
      const float *log_sums = out + total + (ptrdiff_t)head * tokens + first;
      attend_backward(&b, sink_of(result->inputs[7], head), out + b.offset, log_sums, out_gradient + b.offset, to);
    }
  }
  restore_subnormals(mode);
}
