#include "direct.h"
#include "vector.h"

enum {
  TILE_ROWS = DIRECT_ROWS,
  MAX_VECTORS = REGISTERS / 8,
  BLOCK_ROWS = 16 * TILE_ROWS,
  BLOCK_DEPTH = 128,
};

// Computes one tile of the result in registers. `height`, `vectors` and `ragged` are constants wherever this is
// inlined. `ragged` means that the tile is narrower than a vector. If there are fewer than `height` rows, the last one
// is computed again for the rest, which are not stored.
INLINE void sum_tile(direct job, int column, const int height, const int vectors, const bool ragged) {
  const int lanes = job.columns - column;
  const float *left[TILE_ROWS], *right = job.right + column;
  vec sums[TILE_ROWS][MAX_VECTORS];
  UNROLL for (int row = 0; row < height; row++) {
    left[row] = job.left + min_int(row, job.rows - 1) * job.row_step;
    UNROLL for (int v = 0; v < vectors; v++) sums[row][v] = splat(0);
  }
  const ptrdiff_t end = job.depth * job.depth_step;
  for (ptrdiff_t at = 0; at < end; at += job.depth_step, right += job.right_stride) {
    vec values[MAX_VECTORS];
    UNROLL for (int v = 0; v < vectors; v++) values[v] = ragged ? load_masked(right, lanes) : load(right + v * LANES);
    UNROLL for (int row = 0; row < height; row++) {
      const vec factor = splat(left[row][at]);
      UNROLL for (int v = 0; v < vectors; v++) sums[row][v] = mul_add(factor, values[v], sums[row][v]);
    }
  }
  UNROLL for (int row = 0; row < height; row++) {
    if (row >= job.rows) break;
    UNROLL for (int v = 0; v < vectors; v++) {
      float *out = job.out + row * job.out_stride + column + v * LANES;
      const int count = ragged ? lanes : LANES;
      store_up_to(out, job.accumulate ? add(load_up_to(out, count), sums[row][v]) : sums[row][v], count);
    }
  }
}

INLINE void sum_strip(direct job, const int height) {
  int column = 0;
  for (; column + MAX_VECTORS * LANES <= job.columns; column += MAX_VECTORS * LANES) {
    sum_tile(job, column, height, MAX_VECTORS, false);
  }
  for (; column + 2 * LANES <= job.columns; column += 2 * LANES) sum_tile(job, column, height, 2, false);
  for (; column + LANES <= job.columns; column += LANES) sum_tile(job, column, height, 1, false);
  if (column < job.columns) sum_tile(job, column, height, 1, true);
}

void multiply_directly(direct whole, int first, int end) {
  for (int block = first; block < end; block += BLOCK_ROWS) {
    for (int from = 0; from < whole.depth; from += BLOCK_DEPTH) {
      for (int row = block; row < min_int(block + BLOCK_ROWS, end); row += TILE_ROWS) {
        direct job = whole;
        job.left += row * whole.row_step + from * whole.depth_step;
        job.right += from * whole.right_stride;
        job.out += row * whole.out_stride;
        job.rows = min_int(TILE_ROWS, end - row);
        job.depth = min_int(BLOCK_DEPTH, whole.depth - from);
        job.accumulate |= from > 0;
        if (job.rows > 4) sum_strip(job, 6);
        else if (job.rows > 2) sum_strip(job, 4);
        else sum_strip(job, 2);
      }
    }
  }
}
