// Causal attention over a token tree (token-tree.ts), a block of scores at a time. Keys that no query of a block can
// see cost nothing. Scores are held as [key][query], so that a softmax runs down the lanes and never across them.
#include <float.h>
#include <math.h>
#include "direct.h"
#include "vector.h"

// operations.ts refuses a larger head than MAX_SIZE.
enum { QUERIES = 32, KEYS = 96, MAX_SIZE = 512 };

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
  // The earliest place that any of the queries' windows reaches.
  float horizon = b->window > 0 ? FLT_MAX : 0;
  for (int query = b->first; query < last && horizon > 0; query++) horizon = fminf(horizon, b->positions[query] - b->window + 1);
  while (first < last && (b->ends[first] <= b->first || b->positions[first] < horizon)) {
    first = b->ends[first] <= b->first ? b->ends[first] : first + 1;
  }
  int end = first;
  while (end < last && end - first < KEYS && b->ends[end] > b->first) end++;
  *keys = (span){first, end};
  return end > first;
}

// A block's rows of some tensor, as [value][query].
typedef float crosswise[MAX_SIZE][QUERIES];
static THREAD_LOCAL ALIGNED crosswise own_queries, own_incoming;

static void turn(const block *b, const float *rows, crosswise out) {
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

// Dots each of the run's rows of `per_key` with each of the block's rows.
static void dot_all(const block *b, span keys, const float *per_key, crosswise per_query, scores out) {
  direct product = {per_key + keys.first * b->kv_stride, per_query[0], out[0], b->kv_stride, 1, QUERIES, QUERIES};
  product.columns = parts_of(b->count, LANES) * LANES, product.depth = b->size;
  multiply_directly(product, 0, keys.end - keys.first);
}

// Adds to each query's row of `out` the run's rows of `per_key`, weighted.
static void add_to_queries(const block *b, span keys, scores weights, const float *per_key, float *out) {
  direct product = {weights[0], per_key + keys.first * b->kv_stride, out, 1, QUERIES, b->kv_stride, b->stride};
  product.columns = b->size, product.depth = keys.end - keys.first, product.accumulate = true;
  multiply_directly(product, 0, b->count);
}

// Adds to each key's row of `out` the block's rows of `per_query`, weighted.
static void add_to_keys(const block *b, span keys, scores weights, const float *per_query, float *out) {
  direct product = {weights[0], per_query, out + keys.first * b->kv_stride, QUERIES, 1, b->stride, b->kv_stride};
  product.columns = b->size, product.depth = b->count, product.accumulate = true;
  multiply_directly(product, 0, keys.end - keys.first);
}

// Scales scores, and bends them to cap · tanh(score / cap). Gives the slope of the two together.
INLINE vec scaled(const block *b, vec raw, vec *slope) {
  const vec score = capped(times(raw, splat(b->scale)), b->cap, slope);
  *slope = times(*slope, splat(b->scale));
  return score;
}

// The scores of one key for LANES queries from `lane` on, with −∞ for those that cannot see it.
INLINE vec masked(const block *b, int key, int lane, const float *raw, vec *slope) {
  const int query = b->first + lane, end = smaller(b->ends[key], b->first + b->count);
  vec score = scaled(b, load(raw + lane), slope);
  if (b->window > 0) {
    const vec room = subtract(splat(b->positions[key] + b->window - 1), load_up_to(b->positions + query, b->count - lane));
    // Zero within the window. Beyond it, the product overflows to −∞.
    score = add(score, times(times(lower(room, splat(0)), splat(FLT_MAX)), splat(2)));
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
  turn(b, b->query, own_queries);
  ALIGNED scores weights;
  for (span keys = {0, 0}; next_keys(b, &keys);) {
    dot_all(b, keys, b->key, own_queries, weights);
    for (int lane = 0; lane < b->count; lane += LANES) {
      vec top = load(highest + lane), slope;
      for (int key = keys.first; key < keys.end; key++) {
        const vec score = masked(b, key, lane, weights[key - keys.first], &slope);
        store(weights[key - keys.first] + lane, score);
        top = higher(top, score);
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
  turn(b, b->query, own_queries), turn(b, incoming, own_incoming);
  ALIGNED scores weights, to_scores;
  for (span keys = {0, 0}; next_keys(b, &keys);) {
    dot_all(b, keys, b->key, own_queries, weights);
    dot_all(b, keys, b->value, own_incoming, to_scores);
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
