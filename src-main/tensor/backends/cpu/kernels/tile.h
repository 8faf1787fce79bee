// The innermost step of multiply.c: one tile of the result, from a packed strip of rows and a packed panel of columns.
#pragma once
#include "ggml.h"
#include "word.h"

enum {
  TILE_VECTORS = 2,
  TILE_COLUMNS = TILE_VECTORS * LANES,
#ifdef WHETSTONE_AMX
  // An AMX register is a matrix of LANES rows of LANES words.
  TILE_ROWS = 2 * LANES,
  ROW_STEP = LANES,
  WORD_STEP = LANES,
#else
  TILE_ROWS = REGISTERS * 3 / 8, // Three quarters of the registers hold sums.
  ROW_STEP = TILE_ROWS / 3,      // The final rows use a tile of one or two thirds of the full height.
  WORD_STEP = 1,                 // The depth is padded with zeros to a multiple of this many words.
#endif
  BLOCK_WORDS = 288,
};

typedef struct {
  const float (*strip)[BLOCK_WORDS];
  const float *panel;
  int words;
  float *out;
  ptrdiff_t row_step;
  bool accumulate;
} tile;

#ifdef WHETSTONE_AMX
// Gives this thread's eight registers their shape. ggml shapes them in its own way, so this is done for each product.
INLINE void start_tiles(void) {
  static const struct {
    uint8_t palette, reserved[15];
    uint16_t row_bytes[16];
    uint8_t rows[16];
  } shapes = {1, {0}, {64, 64, 64, 64, 64, 64, 64, 64}, {16, 16, 16, 16, 16, 16, 16, 16}};
  _tile_loadconfig(&shapes);
}

// Registers in use would have to be saved at each switch of threads.
INLINE void finish_tiles(void) { _tile_release(); }

// Registers 0 to 3 hold the quarters of the tile, 4 and 5 the strip's rows, and 6 and 7 the panel's columns. A register
// must be named by a literal. `height` and `vectors` are constants wherever this is inlined.
INLINE void sum_tile(const tile *job, const int height, const int vectors) {
  enum { STRIP_STEP = BLOCK_WORDS * sizeof(float), PANEL_STEP = TILE_COLUMNS * sizeof(float) };
  const bool tall = height > LANES, wide = vectors > 1;
  const ptrdiff_t step = job->row_step * sizeof(float);
  float *top = job->out, *bottom = top + LANES * job->row_step;
  // The next tile to the right is fetched while this one is summed.
  UNROLL for (int row = 0; row < height; row++) {
    UNROLL for (int v = 0; v < TILE_VECTORS; v++) prefetch(top + row * job->row_step + TILE_COLUMNS + v * LANES);
  }
  memory_barrier();
  if (job->accumulate) {
    _tile_loadd(0, top, step);
    if (wide) _tile_loadd(1, top + LANES, step);
    if (tall) _tile_loadd(2, bottom, step);
    if (tall && wide) _tile_loadd(3, bottom + LANES, step);
  } else {
    _tile_zero(0);
    _tile_zero(1);
    _tile_zero(2);
    _tile_zero(3);
  }
  for (int word = 0; word < job->words; word += LANES) {
    // Panels are streamed, so that the strip stays in the L1 cache.
    const float *columns = job->panel + word * TILE_COLUMNS;
    _tile_loadd(4, job->strip[0] + word, STRIP_STEP);
    _tile_stream_loadd(6, columns, PANEL_STEP);
    _tile_dpbf16ps(0, 4, 6);
    if (wide) _tile_stream_loadd(7, columns + LANES, PANEL_STEP);
    if (wide) _tile_dpbf16ps(1, 4, 7);
    if (tall) _tile_loadd(5, job->strip[LANES] + word, STRIP_STEP);
    if (tall) _tile_dpbf16ps(2, 5, 6);
    if (tall && wide) _tile_dpbf16ps(3, 5, 7);
  }
  _tile_stored(0, top, step);
  if (wide) _tile_stored(1, top + LANES, step);
  if (tall) _tile_stored(2, bottom, step);
  if (tall && wide) _tile_stored(3, bottom + LANES, step);
  memory_barrier();
}
#else
INLINE void start_tiles(void) {}
INLINE void finish_tiles(void) {}

// Computes one tile in registers. `height` and `vectors` are constants wherever this is inlined, so the loops over them
// are fully unrolled.
INLINE void sum_tile(const tile *job, const int height, const int vectors) {
  vec sums[TILE_ROWS][TILE_VECTORS];
  UNROLL for (int row = 0; row < height; row++) {
    UNROLL for (int v = 0; v < vectors; v++) {
      sums[row][v] = splat(0);
      prefetch(job->out + row * job->row_step + v * LANES);
    }
  }
  UNROLL_TWICE for (int word = 0; word < job->words; word++) {
    vec right[TILE_VECTORS];
    UNROLL for (int v = 0; v < vectors; v++) right[v] = load(job->panel + word * TILE_COLUMNS + v * LANES);
    UNROLL for (int row = 0; row < height; row++) {
      const vec left = splat(job->strip[row][word]);
      UNROLL for (int v = 0; v < vectors; v++) sums[row][v] = add_word_products(sums[row][v], left, right[v]);
    }
  }
  const tile to = *job;
  UNROLL for (int row = 0; row < height; row++) {
    UNROLL for (int v = 0; v < vectors; v++) {
      float *out = to.out + row * to.row_step + v * LANES;
      store(out, to.accumulate ? add(load(out), sums[row][v]) : sums[row][v]);
    }
  }
}
#endif

static void run_tile(const tile *job, int height, int vectors) {
#define SHAPE(steps, wide) \
  if ((steps) * ROW_STEP <= TILE_ROWS && height == (steps) * ROW_STEP && vectors == (wide)) \
  sum_tile(job, (steps) * ROW_STEP, wide)
  SHAPE(3, 2);
  SHAPE(3, 1);
  SHAPE(2, 2);
  SHAPE(2, 1);
  SHAPE(1, 2);
  SHAPE(1, 1);
}
