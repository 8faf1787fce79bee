// One chunk of one head of the gated delta rule, as small matrices in a thread's scratch memory. The symbols are those
// of backends/portable/delta-batch.ts. All is in f32, since a state carries its rounding errors along a whole sequence.
#pragma once
#include "delta.h"

// CHUNK is the most tokens in a chunk. All matrices have one pitch, which is ROW_GAP more than their padded width so
// that their rows fall in different cache sets. backends/cpu/delta-rule.ts sizes the scratch memory by these four.
enum { CHUNK = 32, ROW_GAP = 16, CHUNK_MATRICES = 20, SQUARE_MATRICES = 3 };
// A tile of a product is this many rows of two vectors.
enum { TILE_ROWS = REGISTERS / 4 };

// `parent` is the index of the chunk that this one continues, or −1. `slot` is where its last state is kept.
typedef struct {
  int32_t start, length, parent, slot, has_children;
} chunk;

typedef struct {
  delta_inputs in;
  // `padded` is the head's size rounded up to CHUNK, and `rows` is the chunk's length rounded up to TILE_ROWS. The
  // padding of every matrix is zero.
  int padded, rows;
  ptrdiff_t pitch;
  // A row for each token: Q, K, γQ, −γK, λK, the errors V − γKS − (Γ∘KKᵀ)U, the writes U, and the output or its
  // gradient.
  float *query, *key, *start_query, *start_key, *end_key, *errors, *writes, *output;
  // Tokens by tokens: Γ, Γ∘QKᵀ, and −Γ∘KKᵀ below the diagonal.
  float *decay, *scores, *overlaps;
  // The backward pass's gradients. `of_start_key` is that of −γK.
  float *of_writes, *of_value, *of_query, *of_key;
  float *of_start_query, *of_start_key, *of_end_key, *of_scores, *of_overlaps;
  // Transposes of K and of any other matrix, and a state of zeros.
  float *key_columns, *columns, *zeros;
  // The rest of the scratch memory.
  float *spare;
  float strength[CHUNK], from_start[CHUNK], query_factor[CHUNK], key_factor[CHUNK];
} workspace;

static workspace open_workspace(const tensor *result, int thread) {
  const tensor *scratch = result->inputs[4];
  workspace w = {.in = read_delta_inputs(result), .pitch = scratch->shape[0]};
  w.padded = (int)w.pitch - ROW_GAP;
  w.spare = (float *)(((uintptr_t)scratch->data + thread * scratch->strides[2] + 63) & ~(uintptr_t)63);
  float **by_token[CHUNK_MATRICES] = {
      &w.query, &w.key, &w.start_query, &w.start_key, &w.end_key, &w.errors, &w.writes, &w.output,
      &w.decay, &w.scores, &w.overlaps, &w.of_writes, &w.of_value, &w.of_query, &w.of_key,
      &w.of_start_query, &w.of_start_key, &w.of_end_key, &w.of_scores, &w.of_overlaps};
  float **square[SQUARE_MATRICES] = {&w.key_columns, &w.columns, &w.zeros};
  for (int i = 0; i < CHUNK_MATRICES; i++, w.spare += CHUNK * w.pitch) *by_token[i] = w.spare;
  for (int i = 0; i < SQUARE_MATRICES; i++, w.spare += w.padded * w.pitch) *square[i] = w.spare;
  memset(w.zeros, 0, w.padded * w.pitch * sizeof(float));
  return w;
}

// The left operand of a product, whose element (row, k) is at[row · row_step + k · depth_step].
typedef struct {
  const float *at;
  ptrdiff_t row_step, depth_step;
} operand;

static inline operand plain(const workspace *w, const float *matrix) { return (operand){matrix, w->pitch, 1}; }
static inline operand flipped(const workspace *w, const float *matrix) { return (operand){matrix, 1, w->pitch}; }

typedef struct {
  int rows, depth, columns;
} extent;

// Computes out = factor · base + left · right. `base` may be `out`.
static NOT_INLINE void product(ptrdiff_t pitch, extent size, float *out, float factor, const float *base, operand left,
                               const float *right) {
  for (int column = 0; column < size.columns; column += 2 * LANES) {
    for (int row = 0; row < size.rows; row += TILE_ROWS) {
      const ptrdiff_t corner = row * pitch + column;
      vec low[TILE_ROWS], high[TILE_ROWS];
      UNROLL for (int r = 0; r < TILE_ROWS; r++) {
        low[r] = times(splat(factor), load(base + corner + r * pitch));
        high[r] = times(splat(factor), load(base + corner + r * pitch + LANES));
      }
      const float *a = left.at + row * left.row_step, *b = right + column;
      for (int k = 0; k < size.depth; k++, a += left.depth_step, b += pitch) {
        const vec b_low = load(b), b_high = load(b + LANES);
        UNROLL for (int r = 0; r < TILE_ROWS; r++) {
          const vec value = splat(a[r * left.row_step]);
          low[r] = mul_add(value, b_low, low[r]);
          high[r] = mul_add(value, b_high, high[r]);
        }
      }
      UNROLL for (int r = 0; r < TILE_ROWS; r++) {
        store(out + corner + r * pitch, low[r]);
        store(out + corner + r * pitch + LANES, high[r]);
      }
    }
  }
}

// The four shapes of product. `mix_tokens` adds to `out`, and `token_pairs` overwrites it.
static inline void by_state(const workspace *w, float *out, const float *base, const float *left, const float *right) {
  product(w->pitch, (extent){w->rows, w->padded, w->padded}, out, 1, base, plain(w, left), right);
}
static inline void token_pairs(const workspace *w, float *out, const float *left, const float *right_columns) {
  product(w->pitch, (extent){w->rows, w->padded, CHUNK}, out, 1, w->zeros, plain(w, left), right_columns);
}
static inline void mix_tokens(const workspace *w, float *out, operand pairs, const float *right) {
  product(w->pitch, (extent){w->rows, w->rows, w->padded}, out, 1, out, pairs, right);
}
static inline void into_state(const workspace *w, float *out, float factor, const float *base, const float *left,
                              const float *right) {
  product(w->pitch, (extent){w->padded, w->rows, w->padded}, out, factor, base, flipped(w, left), right);
}

// Transposes the first `rows` rows of `matrix`, which is CHUNK or the padded size.
static void transpose_into(const workspace *w, float *out, const float *matrix, int rows) {
  for (int row = 0; row < rows; row += LANES) {
    for (int column = 0; column < w->padded; column += LANES) {
      vec tile[LANES];
      UNROLL for (int i = 0; i < LANES; i++) tile[i] = load(matrix + (row + i) * w->pitch + column);
      transpose(tile);
      UNROLL for (int i = 0; i < LANES; i++) store(out + (column + i) * w->pitch + row, tile[i]);
    }
  }
}

INLINE void scale_row(float *out, const float *row, float factor, int count) {
  for (int i = 0; i < count; i += LANES) store(out + i, times(load(row + i), splat(factor)));
}

INLINE void add_row(float *out, const float *row, float factor, int count) {
  for (int i = 0; i < count; i += LANES) store(out + i, mul_add(load(row + i), splat(factor), load(out + i)));
}

// Copies `length` rows of a head, which are `step` floats apart, and pads them to CHUNK rows.
static void load_rows(const workspace *w, float *out, const float *rows, int64_t step, int length) {
  for (int row = 0; row < CHUNK; row++) {
    for (int i = 0; i < w->padded; i += LANES) {
      store(out + row * w->pitch + i, row < length ? load_up_to(rows + row * step + i, w->in.size - i) : splat(0));
    }
  }
}

// Forward substitution: adds pairs · scaled to `values`, where each row of `scaled` is that of `values` times its
// token's strength. `pairs` is zero on and above its diagonal. If it is zero on and below, `direction` is −1.
static void solve(const workspace *w, float *values, float *scaled, operand pairs, int direction) {
  const int first = direction > 0 ? 0 : w->rows - 1;
  const ptrdiff_t pitch = direction * w->pitch;
  const operand steps = {pairs.at + first * (w->pitch + 1), direction * pairs.row_step, direction * pairs.depth_step};
  values += first * w->pitch;
  scaled += first * w->pitch;
  for (int tile = 0; tile < w->rows; tile += TILE_ROWS) {
    const operand earlier = {steps.at + tile * steps.row_step, steps.row_step, steps.depth_step};
    float *own = values + tile * pitch;
    product(pitch, (extent){TILE_ROWS, tile, w->padded}, own, 1, own, earlier, scaled);
    for (int row = tile; row < tile + TILE_ROWS; row++) {
      for (int k = tile; k < row; k++) {
        const float pair = steps.at[row * steps.row_step + k * steps.depth_step];
        add_row(values + row * pitch, scaled + k * pitch, pair, w->padded);
      }
      scale_row(scaled + row * pitch, values + row * pitch, w->strength[first + direction * row], w->padded);
    }
  }
}

// Fills in all that depends on the chunk's keys and gates alone.
static void load_keys(workspace *w, const chunk *own, int head) {
  const delta_inputs *in = &w->in;
  const ptrdiff_t pitch = w->pitch;
  w->rows = TILE_ROWS * ceil_div(own->length, TILE_ROWS);
  load_rows(w, w->key, in->mixed + key_at(in, own->start, head), in->width, own->length);
  for (int row = 0; row < w->rows; row++) {
    const int64_t gate = (int64_t)(own->start + row) * in->heads + head;
    const float decay = row < own->length ? expf(in->log_decay[gate]) : 1;
    w->strength[row] = row < own->length ? in->strength[gate] : 0;
    w->from_start[row] = row > 0 ? w->from_start[row - 1] * decay : decay;
    scale_row(w->decay + row * pitch, row > 0 ? w->decay + (row - 1) * pitch : w->zeros, decay, CHUNK);
    w->decay[row * pitch + row] = 1;
    w->key_factor[row] = set_length(w->key + row * pitch, w->key + row * pitch, w->padded, 1);
  }
  transpose_into(w, w->key_columns, w->key, CHUNK);
  token_pairs(w, w->overlaps, w->key, w->key_columns);
  for (int row = 0; row < w->rows; row++) {
    const ptrdiff_t at = row * pitch;
    scale_row(w->start_key + at, w->key + at, -w->from_start[row], w->padded);
    scale_row(w->end_key + at, w->key + at, w->decay[(w->rows - 1) * pitch + row], w->padded);
    for (int k = 0; k < CHUNK; k++) w->overlaps[at + k] *= -w->decay[at + k];
    w->overlaps[at + row] = 0;
  }
}

// Call this after `load_keys`.
static void load_queries(workspace *w, const chunk *own, int head) {
  load_rows(w, w->query, w->in.mixed + query_at(&w->in, own->start, head), w->in.width, own->length);
  for (int row = 0; row < w->rows; row++) {
    float *query = w->query + row * w->pitch;
    w->query_factor[row] = set_length(query, query, w->padded, 1 / sqrtf((float)w->in.size));
    scale_row(w->start_query + row * w->pitch, query, w->from_start[row], w->padded);
  }
  token_pairs(w, w->scores, w->query, w->key_columns);
  for (int row = 0; row < w->rows; row++) {
    for (int k = 0; k < CHUNK; k++) w->scores[row * w->pitch + k] *= w->decay[row * w->pitch + k];
  }
}
