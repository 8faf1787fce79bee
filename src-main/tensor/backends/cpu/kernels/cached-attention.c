// Attention over a KV cache (key-value-cache.ts), for inference. A query's output is bit-identical whichever queries
// are beside it: each SIMD lane has its own query, each sum is one chain over the keys in order, and a key that the
// query does not attend to adds exactly zero. An online softmax would round by where the blocks of keys fall, so the
// largest score is found first.
#include <float.h>
#include <math.h>
#include "ggml.h"
#include "vector.h"

// Scores are held for KEYS keys at a time. operations.ts rejects a head larger than MAX_HEAD_SIZE.
enum { KEYS = 1024, TILE = 8, MAX_HEAD_SIZE = 512 };

// A row of `CachedKeys`: the key's cell and position, and the tokens that attend to it.
typedef struct {
  int32_t cell, position, first, end;
} entry;

typedef struct {
  ALIGNED float queries[MAX_HEAD_SIZE][LANES], sums[MAX_HEAD_SIZE][LANES], weights[KEYS + TILE][LANES];
  const entry *seen[KEYS];
} workspace;
static THREAD_LOCAL workspace thread_workspace;

// LANES of the queries of one KV head. Those are numbered by token, and then by head within the group that shares it.
typedef struct {
  const float *key, *value; // The head's part of the first cell.
  const entry *entries, *entries_end;
  int size, group, first, count;
  ptrdiff_t cell_floats;
  float positions[LANES], earliest; // `earliest` is the first position inside any query's sliding window.
  float sinks[LANES];               // The score of each query's sink, or −∞ if it has none.
  float scale, window, cap;         // A window or cap of 0 means none.
} block;

// Lists up to KEYS keys that some query of the block attends to, from `*next` on, and returns their number.
static int next_keys(const block *b, const entry **next, workspace *work) {
  const entry *key = *next;
  int count = 0;
  for (; key < b->entries_end && key->first * b->group < b->first + b->count && count < KEYS; key++) {
    if (key->end * b->group > b->first && key->position >= b->earliest) work->seen[count++] = key;
  }
  *next = key;
  return count;
}

// Scales and soft-caps one key's scores, and gives −∞ to the queries that do not attend to it.
INLINE vec masked(const block *b, const entry *key, vec raw) {
  vec unused, score = soft_cap(times(raw, splat(b->scale)), b->cap, &unused);
  if (b->window > 0) {
    const vec room = subtract(splat(key->position + b->window - 1), load(b->positions));
    // The added term is zero inside the window. Outside it, the product overflows to −∞.
    score = add(score, times(times(vec_min(room, splat(0)), splat(FLT_MAX)), splat(2)));
  }
  return keep_lanes(score, key->first * b->group - b->first, key->end * b->group - b->first, splat(-INFINITY));
}

static void score_keys(const block *b, int count, workspace *work) {
  for (int first = 0; first < count; first += TILE) {
    const float *rows[TILE];
    vec sums[TILE];
    UNROLL for (int i = 0; i < TILE; i++) {
      rows[i] = b->key + work->seen[min_int(first + i, count - 1)]->cell * b->cell_floats;
      sums[i] = splat(0);
    }
    for (int at = 0; at < b->size; at++) {
      const vec queries = load(work->queries[at]);
      UNROLL for (int i = 0; i < TILE; i++) sums[i] = mul_add(splat(rows[i][at]), queries, sums[i]);
    }
    UNROLL for (int i = 0; i < TILE; i++) store(work->weights[first + i], sums[i]);
  }
  for (int key = 0; key < count; key++) store(work->weights[key], masked(b, work->seen[key], load(work->weights[key])));
}

// Adds the weighted values to `width` dimensions of the sums, from `at` on. `width` is a constant once this is inlined.
INLINE void add_values(const block *b, int count, workspace *work, int at, const int width) {
  vec sums[TILE];
  UNROLL for (int i = 0; i < width; i++) sums[i] = load(work->sums[at + i]);
  for (int key = 0; key < count; key++) {
    const float *row = b->value + work->seen[key]->cell * b->cell_floats + at;
    const vec weights = load(work->weights[key]);
    UNROLL for (int i = 0; i < width; i++) sums[i] = mul_add(splat(row[i]), weights, sums[i]);
  }
  UNROLL for (int i = 0; i < width; i++) store(work->sums[at + i], sums[i]);
}

// Turns `work->queries` into `work->sums`, both as [head dimension][query].
static void attend(const block *b, workspace *work) {
  vec largest = vec_max(splat(-FLT_MAX), load(b->sinks));
  int count, batches = 0;
  for (const entry *next = b->entries; (count = next_keys(b, &next, work)) > 0; batches++) {
    score_keys(b, count, work);
    for (int key = 0; key < count; key++) largest = vec_max(largest, load(work->weights[key]));
  }
  vec total = exponential(subtract(load(b->sinks), largest));
  memset(work->sums, 0, b->size * sizeof *work->sums);
  for (const entry *next = b->entries; (count = next_keys(b, &next, work)) > 0;) {
    if (batches > 1) score_keys(b, count, work);
    for (int key = 0; key < count; key++) {
      const vec weights = exponential(subtract(load(work->weights[key]), largest));
      store(work->weights[key], weights);
      total = add(total, weights);
    }
    int at = 0;
    for (; at + TILE <= b->size; at += TILE) add_values(b, count, work, at, TILE);
    for (; at < b->size; at++) add_values(b, count, work, at, 1);
  }
  for (int at = 0; at < b->size; at++) store(work->sums[at], divide(load(work->sums[at]), total));
}

// Inputs: query [head size, heads, tokens], the cache's keys and values [head size × KV heads, cells], the entries
// [4, keys], each token's position, and optional sinks [heads]. Arguments: scale, window, cap.
// Result: the output, shaped like the query.
KERNEL(cached_attention) {
  const tensor *query = result->inputs[0], *keys = result->inputs[1], *entries = result->inputs[3];
  const int32_t *positions = result->inputs[4]->data;
  const float *sinks = result->inputs[5] ? result->inputs[5]->data : NULL;
  const int size = query->shape[0], heads = query->shape[1], kv_heads = keys->shape[0] / size;
  const int group = heads / kv_heads, queries = query->shape[2] * group;
  // Without `volatile`, the compiler would look up the thread-local address again at every use.
  workspace *volatile found = &thread_workspace, *work = found;
  const unsigned mode = flush_subnormals();
  for (int task = thread; task < kv_heads * ceil_div(queries, LANES); task += threads) {
    const int head = task % kv_heads, first = task / kv_heads * LANES;
    block b = {
        .key = (const float *)keys->data + head * size,
        .value = (const float *)result->inputs[2]->data + head * size,
        .entries = entries->data,
        .entries_end = (const entry *)entries->data + entries->shape[1],
        .size = size,
        .group = group,
        .first = first,
        .count = min_int(LANES, queries - first),
        .cell_floats = keys->shape[0],
        .earliest = FLT_MAX,
        .scale = result->arguments[0],
        .window = result->arguments[1],
        .cap = result->arguments[2],
    };
    // Spare lanes repeat the last query, and are not stored.
    ptrdiff_t offsets[LANES];
    for (int lane = 0; lane < LANES; lane++) {
      const int index = first + min_int(lane, b.count - 1), token = index / group;
      offsets[lane] = ((ptrdiff_t)token * heads + head * group + index % group) * size;
      b.positions[lane] = positions[token];
      b.sinks[lane] = sinks ? sinks[head * group + index % group] : -INFINITY;
      b.earliest = fminf(b.earliest, b.window > 0 ? b.positions[lane] - b.window + 1 : 0);
    }
    for (int at = 0; at < size; at += LANES) {
      vec square[LANES];
      UNROLL for (int i = 0; i < LANES; i++) square[i] = load_up_to((float *)query->data + offsets[i] + at, size - at);
      transpose(square);
      UNROLL for (int i = 0; i < LANES; i++) store(work->queries[at + i], square[i]);
    }
    attend(&b, work);
    for (int at = 0; at < size; at += LANES) {
      vec square[LANES];
      UNROLL for (int i = 0; i < LANES; i++) square[i] = load(work->sums[at + i]);
      transpose(square);
      for (int i = 0; i < b.count; i++) store_up_to((float *)result->data + offsets[i] + at, square[i], size - at);
    }
  }
  restore_subnormals(mode);
}
