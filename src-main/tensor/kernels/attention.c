// Causal attention over a token tree (token-tree.ts), a block of scores at a time. Keys that no query of a block can
// see cost nothing. Scores are held as [key][query], so that a softmax runs down the lanes and never across them.
#include <float.h>
#include <math.h>
#include "multiply.h"
#include "vector.h"

enum { QUERIES = 32, KEYS = 96 };

typedef float scores[KEYS][QUERIES];

// One head, and one block of its queries.
typedef struct {
  const float *query, *key, *value; // The block's first query; the head's first key and value.
  const int32_t *ends;
  const float *positions;
  int size, first, count;
  ptrdiff_t stride, kv_stride; // Floats from one token to the next.
  ptrdiff_t offset;            // Of the block, in any tensor shaped like the queries.
  float scale, window, cap;    // The last two are 0 for none.
} block;

static block block_at(const tensor *result, int head, int first) {
  const tensor *query = result->inputs[0], *key = result->inputs[1];
  const int size = query->shape[0], kv_head = head / (query->shape[1] / key->shape[1]);
  const ptrdiff_t stride = size * query->shape[1], offset = first * stride + head * size;
  return (block){
      .query = (const float *)query->data + offset,
      .key = (const float *)key->data + kv_head * size,
      .value = (const float *)result->inputs[2]->data + kv_head * size,
      .ends = result->inputs[3]->data,
      .positions = result->inputs[4]->data,
      .size = size,
      .first = first,
      .count = smaller(QUERIES, query->shape[2] - first),
      .stride = stride,
      .kv_stride = size * key->shape[1],
      .offset = offset,
      .scale = result->arguments[0],
      .window = result->arguments[1],
      .cap = result->arguments[2],
  };
}

// Moves `keys` on to the next run that some query of the block can see. False when there is none.
static bool next_keys(const block *b, span *keys) {
  const int last = b->first + b->count;
  int first = keys->end;
  while (first < last && b->ends[first] <= b->first) first = b->ends[first];
  int end = first;
  while (end < last && end - first < KEYS && b->ends[end] > b->first) end++;
  *keys = (span){first, end};
  return end > first;
}

static void product(destination out, operand left, operand right, int rows, int columns, int depth) {
  multiply(out, &(term){left, right, depth}, 1, (span){0, rows}, (span){0, columns});
}

// Dots each of the run's rows of `per_key` with each of the block's rows of `per_query`.
static void dot_all(const block *b, span keys, const float *per_key, const float *per_query, scores out) {
  product((destination){out[0], QUERIES, 1, false}, by_line(per_key + keys.first * b->kv_stride, b->kv_stride),
          by_line(per_query, b->stride), keys.end - keys.first, b->count, b->size);
}

// Adds to each query's row of `out` the run's rows of `per_key`, weighted.
static void add_to_queries(const block *b, span keys, scores weights, const float *per_key, float *out) {
  product((destination){out, b->stride, 1, true}, by_depth(weights[0], QUERIES),
          by_depth(per_key + keys.first * b->kv_stride, b->kv_stride), b->count, b->size, keys.end - keys.first);
}

// Adds to each key's row of `out` the block's rows of `per_query`, weighted.
static void add_to_keys(const block *b, span keys, scores weights, const float *per_query, float *out) {
  product((destination){out + keys.first * b->kv_stride, b->kv_stride, 1, true}, by_line(weights[0], QUERIES),
          by_depth(per_query, b->stride), keys.end - keys.first, b->size, b->count);
}

// Scales scores, and bends them to cap · tanh(score / cap). Gives the slope of the two together.
INLINE vec scaled(const block *b, vec raw, vec *slope) {
  *slope = splat(b->scale);
  if (b->cap == 0) return times(raw, *slope);
  const vec one = splat(1), grown = exponential(times(raw, splat(2 * b->scale / b->cap)));
  const vec unit = subtract(one, V(div_ps)(splat(2), add(grown, one)));
  *slope = times(*slope, subtract(one, times(unit, unit)));
  return times(unit, splat(b->cap));
}

// The scores of one key for LANES queries from `lane` on, with −∞ for those that cannot see it.
INLINE vec masked(const block *b, int key, int lane, const float *raw, vec *slope) {
  const int query = b->first + lane, end = smaller(b->ends[key], b->first + b->count);
  vec score = scaled(b, load(raw + lane), slope);
  if (b->window > 0) {
    const vec room = subtract(splat(b->positions[key] + b->window - 1), load_up_to(b->positions + query, b->count - lane));
    // Zero within the window. Beyond it, the product overflows to −∞.
    score = add(score, times(times(V(min_ps)(room, splat(0)), splat(FLT_MAX)), splat(2)));
  }
  return keep_lanes(score, key - query, end - query, splat(-INFINITY));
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

static void attend(const block *b, float *out, float *log_sums) {
  float highest[QUERIES], sums[QUERIES] = {0}, factors[QUERIES];
  for (int i = 0; i < QUERIES; i++) highest[i] = -FLT_MAX;
  clear_rows(out, b->count, b->size, b->stride);
  scores weights;
  for (span keys = {0, 0}; next_keys(b, &keys);) {
    dot_all(b, keys, b->key, b->query, weights);
    for (int lane = 0; lane < b->count; lane += LANES) {
      vec top = load(highest + lane), slope;
      for (int key = keys.first; key < keys.end; key++) {
        const vec score = masked(b, key, lane, weights[key - keys.first], &slope);
        store(weights[key - keys.first] + lane, score);
        top = V(max_ps)(top, score);
      }
      // What has been summed so far was relative to a lower maximum.
      const vec factor = exponential(subtract(load(highest + lane), top));
      vec sum = times(load(sums + lane), factor);
      for (int key = 0; key < keys.end - keys.first; key++) {
        const vec weight = exponential(subtract(load(weights[key] + lane), top));
        store(weights[key] + lane, weight);
        sum = add(sum, weight);
      }
      store(highest + lane, top), store(sums + lane, sum), store(factors + lane, factor);
    }
    scale_rows(b, out, factors);
    add_to_queries(b, keys, weights, b->value, out);
  }
  for (int i = 0; i < b->count; i++) factors[i] = 1 / sums[i], log_sums[i] = highest[i] + logf(sums[i]);
  scale_rows(b, out, factors);
}

// Inputs: query [size, heads, tokens], key, value, and the tree's ends and positions. Arguments: scale, window, cap.
// Result: the output, shaped like the query, then the log of each softmax's sum, [tokens, heads].
KERNEL(attention) {
  const int64_t *shape = result->inputs[0]->shape;
  const int heads = shape[1], tokens = shape[2];
  float *out = result->data, *log_sums = out + shape[0] * heads * tokens;
  const unsigned mode = flush_subnormals();
  // Later blocks see more keys, so the threads take turns.
  for (int task = thread; task < heads * parts_of(tokens, QUERIES); task += threads) {
    const int head = task % heads;
    const block b = block_at(result, head, task / heads * QUERIES);
    attend(&b, out + b.offset, log_sums + (ptrdiff_t)head * tokens + b.first);
  }
  restore_subnormals(mode);
}

typedef struct {
  float *query, *key, *value;
} gradients;

static void attend_back(const block *b, const float *out, const float *log_sums, const float *incoming, gradients to) {
  float means[QUERIES] = {0};
  for (int i = 0; i < b->count; i++) means[i] = dot(incoming + i * b->stride, out + i * b->stride, b->size);
  clear_rows(to.query, b->count, b->size, b->stride);
  scores weights, to_scores;
  for (span keys = {0, 0}; next_keys(b, &keys);) {
    dot_all(b, keys, b->key, b->query, weights);
    dot_all(b, keys, b->value, incoming, to_scores);
    for (int lane = 0; lane < b->count; lane += LANES) {
      const vec log_sum = load_up_to(log_sums + lane, b->count - lane), mean = load(means + lane);
      for (int key = 0; key < keys.end - keys.first; key++) {
        vec slope;
        const vec weight = exponential(subtract(masked(b, keys.first + key, lane, weights[key], &slope), log_sum));
        store(weights[key] + lane, weight);
        const vec centred = subtract(load(to_scores[key] + lane), mean);
        store(to_scores[key] + lane, times(times(weight, slope), centred));
      }
    }
    add_to_keys(b, keys, weights, incoming, to.value);
    add_to_keys(b, keys, to_scores, b->query, to.key);
    add_to_queries(b, keys, to_scores, b->key, to.query);
  }
}

// Inputs: those of `attention`, its result, and the gradient of its output. Result: the gradient of the query, then of
// the key, then of the value. The last two come once for each head of a group, so that no two threads add to one row.
KERNEL(attention_back) {
  const int64_t *shape = result->inputs[0]->shape;
  const int size = shape[0], heads = shape[1], tokens = shape[2], group = heads / result->inputs[1]->shape[1];
  const ptrdiff_t total = (ptrdiff_t)size * heads * tokens;
  const float *out = result->inputs[5]->data, *incoming = result->inputs[6]->data;
  float *to_query = result->data;
  const unsigned mode = flush_subnormals();
  for (int head = thread; head < heads; head += threads) {
    float *to_key = to_query + total + head % group * (total / group) + head / group * size, *to_value = to_key + total;
    clear_rows(to_key, tokens, size, size * heads / group);
    clear_rows(to_value, tokens, size, size * heads / group);
    for (int first = 0; first < tokens; first += QUERIES) {
      const block b = block_at(result, head, first);
      const gradients to = {to_query + b.offset, to_key, to_value};
      attend_back(&b, out + b.offset, out + total + (ptrdiff_t)head * tokens + first, incoming + b.offset, to);
    }
  }
  restore_subnormals(mode);
}
