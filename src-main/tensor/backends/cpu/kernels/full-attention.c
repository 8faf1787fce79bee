// Attention with no causal mask, for a picture encoder. As in attention.c, the softmax is online and each SIMD lane has
// its own query. A block of keys and values is packed once, and then serves many groups of queries.
//
// Both products may be rounded to 16-bit integers, two to a word, as in integer.c. Queries and keys are then scaled to
// an L2 norm under 2^15. A block's largest weight is scaled to under 2^15, and each dimension of its values to an L1
// norm under 2^16, so that no sum can overflow.
#include <float.h>
#include <math.h>
#include "ggml.h"
#include "vector.h"

enum {
  QUERIES = 2 * LANES,
  TILE_ROWS = REGISTERS * 3 / 8,
  KEYS = 96,
  MAX_HEAD_SIZE = 512,
  PADDING = TILE_ROWS + LANES, // A tile may read and write a little past a head's last dimension.
  CHUNK_FLOATS = 1 << 15,      // The most that a chunk of queries may hold.
  MAX_CHUNK = 512,
};
#define MAX_INTEGER 32700.f
#define MAX_MAGNITUDES 65000.f

typedef float lanes[QUERIES];

typedef struct {
  ALIGNED lanes queries[CHUNK_FLOATS / QUERIES]; // [group][word]
  lanes out[CHUNK_FLOATS / QUERIES];             // [group][dimension]
  lanes query_scales[MAX_CHUNK / QUERIES], maxima[MAX_CHUNK / QUERIES], sums[MAX_CHUNK / QUERIES];
  lanes weights[KEYS];
  float keys[KEYS * MAX_HEAD_SIZE + PADDING];   // [key][word]
  float values[KEYS * MAX_HEAD_SIZE + PADDING]; // [word][dimension]
  float key_scales[KEYS], value_scales[MAX_HEAD_SIZE + PADDING];
} workspace;
static THREAD_LOCAL workspace thread_workspace;

// One head's queries, and the keys and values that they attend to.
typedef struct {
  const float *query, *key, *value;
  float *out;
  int size, queries, keys;
  ptrdiff_t stride; // Floats from one token to the next.
  bool rounds;
} chunk;

typedef vec tile[TILE_ROWS][2];

#ifndef HAS_PAIR_PRODUCTS
// These are never reached, since `rounds` is then false.
#define low_halves(low, high) (low)
#define add_pair_products(sum, a, b) (sum)
#endif

// Adding 1.5 · 2^23 to a float rounds it to an integer, and leaves that integer in its low bits.
INLINE vec rounded_pair(vec low, vec high, vec factor) {
  return low_halves(mul_add(low, factor, splat(0x1.8p23f)), mul_add(high, factor, splat(0x1.8p23f)));
}

INLINE int words_in(const chunk *c, int values) { return c->rounds ? ceil_div(values, 2) : values; }

// out[row][query] = Σ left[row · row_step + word · word_step] · right[word][query]
static NOT_INLINE void sum_integers(const float *left, ptrdiff_t row_step, ptrdiff_t word_step, const lanes *right,
                                    int words, tile out) {
  ivec sums[TILE_ROWS][2];
  UNROLL for (int row = 0; row < TILE_ROWS; row++) sums[row][0] = sums[row][1] = splat_integer(0);
  for (int word = 0; word < words; word++, left += word_step) {
    UNROLL for (int i = 0; i < 2 * TILE_ROWS; i++) {
      sums[i / 2][i % 2] =
          add_pair_products(sums[i / 2][i % 2], splat(left[i / 2 * row_step]), load(right[word] + i % 2 * LANES));
    }
  }
  UNROLL for (int i = 0; i < 2 * TILE_ROWS; i++) out[i / 2][i % 2] = to_floats(sums[i / 2][i % 2]);
}

static NOT_INLINE void sum_floats(const float *left, ptrdiff_t row_step, ptrdiff_t word_step, const lanes *right,
                                  int words, tile out) {
  tile sums;
  UNROLL for (int row = 0; row < TILE_ROWS; row++) sums[row][0] = sums[row][1] = splat(0);
  for (int word = 0; word < words; word++, left += word_step) {
    UNROLL for (int i = 0; i < 2 * TILE_ROWS; i++) {
      sums[i / 2][i % 2] =
          mul_add(splat(left[i / 2 * row_step]), load(right[word] + i % 2 * LANES), sums[i / 2][i % 2]);
    }
  }
  UNROLL for (int i = 0; i < 2 * TILE_ROWS; i++) out[i / 2][i % 2] = sums[i / 2][i % 2];
}

// Writes a query or a key as words, and up to LANES more. Returns the real value of 1 in them.
INLINE float pack_line(const chunk *c, const float *line, float *out) {
  const int words = words_in(c, c->size);
  const float scale = c->rounds ? sqrtf(dot(line, line, c->size) + 1e-30f) / MAX_INTEGER : 1;
  for (int at = 0; at < words; at += LANES) {
    const vec low = load_up_to(line + at, words - at), high = load_up_to(line + words + at, c->size - words - at);
    store(out + at, c->rounds ? rounded_pair(low, high, splat(1 / scale)) : low);
  }
  return scale;
}

// A group that is not full repeats the last query.
static void pack_queries(const chunk *c, workspace *work) {
  const int words = words_in(c, c->size);
  for (int query = 0; query < ceil_div(c->queries, QUERIES) * QUERIES; query++) {
    const int group = query / QUERIES, lane = query % QUERIES;
    float line[MAX_HEAD_SIZE + LANES];
    const float scale = pack_line(c, c->query + min_int(query, c->queries - 1) * c->stride, line);
    for (int word = 0; word < words; word++) memcpy(&work->queries[group * words + word][lane], line + word, 4);
    work->query_scales[group][lane] = scale / sqrtf(c->size);
    work->maxima[group][lane] = -FLT_MAX, work->sums[group][lane] = 0;
  }
  memset(work->out, 0, ceil_div(c->queries, QUERIES) * c->size * sizeof(lanes));
}

// A word of the values holds one dimension of two consecutive keys.
static void pack_block(const chunk *c, int first, int count, workspace *work) {
  for (int key = 0; key < count; key++) {
    work->key_scales[key] = pack_line(c, c->key + (first + key) * c->stride, work->keys + key * words_in(c, c->size));
  }
  for (int at = 0, left = c->size; left > 0; at += LANES, left -= LANES) {
    const float *column = c->value + first * c->stride + at;
    vec magnitudes = splat(1e-20f);
    for (int key = 0; key < count; key++) {
      magnitudes = add(magnitudes, copy_sign(load_up_to(column + key * c->stride, left), splat(1)));
    }
    // One value alone must fit in 16 bits too.
    vec scales = times(magnitudes, splat(1 / MAX_MAGNITUDES));
    for (int key = 0; key < count; key++) {
      const vec magnitude = copy_sign(load_up_to(column + key * c->stride, left), splat(1));
      scales = vec_max(times(magnitude, splat(1 / MAX_INTEGER)), scales);
    }
    store(work->value_scales + at, c->rounds ? times(scales, splat(1 / MAX_INTEGER)) : splat(1));
    const vec factor = divide(splat(1), scales);
    for (int word = 0, key = 0; key < count; word++, key += 1 + c->rounds) {
      vec values = load_up_to(column + key * c->stride, left);
      if (c->rounds) {
        values = rounded_pair(values, load_up_to(column + (key + 1) * c->stride, key + 1 < count ? left : 0), factor);
      }
      store_up_to(work->values + word * c->size + at, values, left);
    }
  }
}

// Adds the packed block's `count` keys to one group of queries.
static void attend_block(const chunk *c, int group, int count, workspace *work) {
  const int words = words_in(c, c->size);
  vec largest[2] = {splat(-FLT_MAX), splat(-FLT_MAX)}, old_share[2], new_share[2];
  tile sums;
  for (int first = 0; first < count; first += TILE_ROWS) {
    (c->rounds ? sum_integers : sum_floats)(work->keys + first * words, words, 1, work->queries + group * words, words,
                                            sums);
    for (int row = 0; row < min_int(TILE_ROWS, count - first); row++) {
      UNROLL for (int v = 0; v < 2; v++) {
        const vec score = times(sums[row][v], splat(work->key_scales[first + row]));
        store(work->weights[first + row] + v * LANES, score);
        largest[v] = vec_max(largest[v], score);
      }
    }
  }

  // Weights are relative to the block's own largest score, so a block of small ones keeps its precision.
  for (int v = 0, lane = 0; v < 2; v++, lane += LANES) {
    const vec scale = load(work->query_scales[group] + lane);
    vec sum = splat(0);
    for (int key = 0; key < count; key += 2) {
      vec pair[2] = {splat(0), splat(0)};
      UNROLL for (int i = 0; i < 2; i++) {
        if (key + i == count) break;
        pair[i] = exponential(times(subtract(load(work->weights[key + i] + lane), largest[v]), scale));
        if (!c->rounds) store(work->weights[key + i] + lane, pair[i]);
      }
      sum = add(sum, add(pair[0], pair[1]));
      if (c->rounds) store(work->weights[key / 2] + lane, rounded_pair(pair[0], pair[1], splat(MAX_INTEGER)));
    }
    const vec before = load(work->maxima[group] + lane), own = times(largest[v], scale), after = vec_max(before, own);
    old_share[v] = exponential(subtract(before, after)), new_share[v] = exponential(subtract(own, after));
    store(work->maxima[group] + lane, after);
    store(work->sums[group] + lane, mul_add(sum, new_share[v], times(load(work->sums[group] + lane), old_share[v])));
  }

  for (int first = 0; first < c->size; first += TILE_ROWS) {
    (c->rounds ? sum_integers : sum_floats)(work->values + first, 1, c->size, work->weights, words_in(c, count), sums);
    for (int row = 0; row < min_int(TILE_ROWS, c->size - first); row++) {
      UNROLL for (int v = 0; v < 2; v++) {
        float *out = work->out[group * c->size + first + row] + v * LANES;
        const vec sum = times(sums[row][v], splat(work->value_scales[first + row]));
        store(out, mul_add(sum, new_share[v], times(load(out), old_share[v])));
      }
    }
  }
}

static void attend(const chunk *c) {
  // Without `volatile`, the compiler would look up the thread-local address again at every use.
  workspace *volatile found = &thread_workspace, *work = found;
  pack_queries(c, work);
  for (int first = 0; first < c->keys; first += KEYS) {
    const int count = min_int(KEYS, c->keys - first);
    pack_block(c, first, count, work);
    for (int group = 0; group * QUERIES < c->queries; group++) attend_block(c, group, count, work);
  }
  for (int query = 0; query < c->queries; query++) {
    const int group = query / QUERIES, lane = query % QUERIES;
    const float factor = 1 / work->sums[group][lane];
    float *out = c->out + query * c->stride;
    for (int at = 0; at < c->size; at++) out[at] = work->out[group * c->size + at][lane] * factor;
  }
}

// Inputs: query [head size, heads, queries], key and value [head size, heads, keys], and optional bounds of windows.
// Argument: 1 if the products may be rounded. Result: [head size × heads, queries].
KERNEL(full_attention) {
  const tensor *query = result->inputs[0], *key = result->inputs[1], *windows = result->inputs[3];
  const int32_t whole[] = {0, query->shape[2]}, *bounds = windows ? windows->data : whole;
  const int size = query->shape[0], heads = query->shape[1];
  chunk c = {.size = size, .stride = size * heads};
#ifdef HAS_PAIR_PRODUCTS
  c.rounds = result->arguments[0] != 0;
#endif
  // With many threads, smaller chunks share the work more evenly. No result depends on their size.
  const int fair = ceil_div(heads * query->shape[2], 4 * threads * QUERIES);
  const int step = min_int(fair, min_int(MAX_CHUNK, CHUNK_FLOATS / size) / QUERIES) * QUERIES;
  const unsigned mode = flush_subnormals();
  for (int window = 0, task = 0; window < (windows ? windows->shape[0] - 1 : 1); window++) {
    c.keys = windows ? bounds[window + 1] - bounds[window] : key->shape[2];
    for (int first = bounds[window]; first < bounds[window + 1]; first += step) {
      c.queries = min_int(step, bounds[window + 1] - first);
      for (int head = 0; head < heads; head++) {
        if (task++ % threads != thread) continue;
        c.query = (const float *)query->data + first * c.stride + head * size;
        c.key = (const float *)key->data + bounds[window] * c.stride + head * size;
        c.value = (const float *)result->inputs[2]->data + bounds[window] * c.stride + head * size;
        c.out = (float *)result->data + first * c.stride + head * size;
        attend(&c);
      }
    }
  }
  restore_subnormals(mode);
}
