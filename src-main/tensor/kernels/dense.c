// The forecaster's kernels. Its products are many and narrow, so they are taken in place and in f32: packing a side, as
// multiply.c does, would cost as much as multiplying by it.
#include "ggml.h"
#include "vector.h"

enum {
  TILE_ROWS = 6,
  MOST_VECTORS = REGISTERS / 8,
  BLOCK_ROWS = 16 * TILE_ROWS,
  BLOCK_DEPTH = 128,
};

typedef struct {
  const float *left, *right;
  float *out;
  ptrdiff_t row_step, depth_step; // Of the left side, in floats.
  int columns, rows, depth;
  bool accumulate;
} tile;

// `height`, `vectors` and `ragged` are constants wherever this is inlined. Rows past the last repeat it.
INLINE void sum_tile(tile job, int column, const int height, const int vectors, const bool ragged) {
  const int lanes = job.columns - column;
  const float *left[TILE_ROWS], *right = job.right + column;
  vec sums[TILE_ROWS][MOST_VECTORS];
  UNROLL for (int row = 0; row < height; row++) {
    left[row] = job.left + smaller(row, job.rows - 1) * job.row_step;
    UNROLL for (int v = 0; v < vectors; v++) sums[row][v] = splat(0);
  }
  const ptrdiff_t end = job.depth * job.depth_step;
  for (ptrdiff_t at = 0; at < end; at += job.depth_step, right += job.columns) {
    vec values[MOST_VECTORS];
    UNROLL for (int v = 0; v < vectors; v++) values[v] = ragged ? load_masked(right, lanes) : load(right + v * LANES);
    UNROLL for (int row = 0; row < height; row++) {
      const vec factor = splat(left[row][at]);
      UNROLL for (int v = 0; v < vectors; v++) sums[row][v] = times_plus(factor, values[v], sums[row][v]);
    }
  }
  UNROLL for (int row = 0; row < height; row++) {
    if (row >= job.rows) break;
    UNROLL for (int v = 0; v < vectors; v++) {
      float *out = job.out + (ptrdiff_t)row * job.columns + column + v * LANES;
      const int count = ragged ? lanes : LANES;
      store_up_to(out, job.accumulate ? add(load_up_to(out, count), sums[row][v]) : sums[row][v], count);
    }
  }
}

INLINE void sum_strip(tile job, const int height) {
  int column = 0;
  for (; column + MOST_VECTORS * LANES <= job.columns; column += MOST_VECTORS * LANES) {
    sum_tile(job, column, height, MOST_VECTORS, false);
  }
  for (; column + 2 * LANES <= job.columns; column += 2 * LANES) sum_tile(job, column, height, 2, false);
  for (; column + LANES <= job.columns; column += LANES) sum_tile(job, column, height, 1, false);
  if (column < job.columns) sum_tile(job, column, height, 1, true);
}

static void sum_rows(tile whole, int first, int end) {
  for (int block = first; block < end; block += BLOCK_ROWS) {
    for (int from = 0; from < whole.depth; from += BLOCK_DEPTH) {
      for (int row = block; row < smaller(block + BLOCK_ROWS, end); row += TILE_ROWS) {
        tile job = whole;
        job.left += row * whole.row_step + from * whole.depth_step;
        job.right += (ptrdiff_t)from * whole.columns;
        job.out += (ptrdiff_t)row * whole.columns;
        job.rows = smaller(TILE_ROWS, end - row);
        job.depth = smaller(BLOCK_DEPTH, whole.depth - from);
        job.accumulate = from > 0;
        if (job.rows > 4) sum_strip(job, 6);
        else if (job.rows > 2) sum_strip(job, 4);
        else sum_strip(job, 2);
      }
    }
  }
}

// Inputs: left [depth, rows, batches] and right [columns, depth, batches], either of which may have one batch for all.
// Argument: 1 when left is [rows, depth, batches]. Result: [columns, rows, batches, parts], each part over its share of
// the depth.
KERNEL(matrix_product) {
  const tensor *left = result->inputs[0], *right = result->inputs[1];
  const bool transposed = result->arguments[0] != 0;
  const int columns = result->shape[0], rows = result->shape[1], batches = result->shape[2], parts = result->shape[3];
  const int64_t depth = right->shape[1], strips = parts_of(rows, TILE_ROWS), total = strips * batches * parts;
  const int64_t end = share(total, thread + 1, threads);
  const unsigned mode = flush_subnormals();
  for (int64_t strip = share(total, thread, threads); strip < end; strip += strips - strip % strips) {
    const int64_t matrix = strip / strips, batch = matrix % batches, from = share(depth, matrix / batches, parts);
    tile whole = {.row_step = transposed ? 1 : depth, .depth_step = transposed ? rows : 1, .columns = columns};
    whole.depth = share(depth, matrix / batches + 1, parts) - from;
    whole.left = (const float *)left->data + batch % left->shape[2] * rows * depth + from * whole.depth_step;
    whole.right = (const float *)right->data + (batch % right->shape[2] * depth + from) * columns;
    whole.out = (float *)result->data + matrix * rows * columns;
    const int64_t last = (end - matrix * strips) * TILE_ROWS;
    sum_rows(whole, strip % strips * TILE_ROWS, last < rows ? last : rows);
  }
  restore_subnormals(mode);
}

// The normal distribution's Φ(x), by formula 26.2.17 of Abramowitz and Stegun, to within 1e-7. It also gives φ(x).
INLINE vec normal_share(vec x, vec *density) {
  static const float series[] = {-1.821255978f, 1.781477937f, -0.356563782f, 0.319381530f};
  const vec sign = V(and_ps)(x, splat(-0.0f)), one = splat(1), half = splat(0.5f);
  const vec t = V(div_ps)(one, times_plus(V(xor_ps)(x, sign), splat(0.2316419f), one));
  vec sum = splat(1.330274429f);
  UNROLL for (int i = 0; i < 4; i++) sum = times_plus(sum, t, splat(series[i]));
  *density = exponential(times_plus(times(x, x), splat(-0.5f), splat(-0.918938533f)));
  return add(half, V(xor_ps)(V(fnmadd_ps)(times(sum, t), *density, half), sign));
}

// `terms` are a bias and one or two tensors of rows. With `gradient` it gives the slope times that.
INLINE void activate(tensor *result, const tensor *const *terms, const float *gradient, int thread, int threads) {
  const int width = result->shape[0];
  const float *bias = terms[0]->data, *first = terms[1]->data, *second = terms[2] ? terms[2]->data : NULL;
  float *out = result->data;
  const int64_t rows = result->shape[1], end = share(rows, thread + 1, threads) * width;
  const unsigned mode = flush_subnormals();
  for (int64_t row = share(rows, thread, threads) * width; row < end; row += width) {
    for (int i = 0, left = width; left > 0; i += LANES, left -= LANES) {
      vec x = add(load_up_to(first + row + i, left), load_up_to(bias + i, left)), density;
      if (second) x = add(x, load_up_to(second + row + i, left));
      const vec below = normal_share(x, &density);
      const vec value =
          gradient ? times(load_up_to(gradient + row + i, left), times_plus(x, density, below)) : times(x, below);
      store_up_to(out + row + i, value, left);
    }
  }
  restore_subnormals(mode);
}

// Inputs: a bias [width], and one or two terms [width, rows]. Result: GELU of their sum.
KERNEL(gelu) { activate(result, result->inputs, NULL, thread, threads); }

// Inputs: the gradient of `gelu`'s result, and then its inputs. Result: the gradient of their sum.
KERNEL(gelu_back) { activate(result, result->inputs + 1, result->inputs[0]->data, thread, threads); }
