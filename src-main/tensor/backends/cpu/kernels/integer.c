// Multiplies by quantized weights in 16-bit integers, of which a CPU multiplies twice as many per instruction as
// floats. multiply.h defines the terms line and depth.
//
// Within one block of depth, each line of both operands is scaled to an L2 norm just under 2^15. Every value then fits
// in 16 bits, and by the Cauchy-Schwarz inequality every dot product fits in 32. The rounding error is about 2e-4 of
// the line's norm, even with outliers. bytes.c is faster, and much coarser.
#include "integer.h"
#ifdef HAS_PAIR_PRODUCTS
#include <math.h>
#include "unpack.h"

enum {
  TILE_VECTORS = 2,
  TILE_COLUMNS = TILE_VECTORS * LANES,
  TILE_ROWS = REGISTERS * 3 / 8,
  ROW_STEP = TILE_ROWS / 3,
  BLOCK_DEPTH = 576,
  BLOCK_WORDS = BLOCK_DEPTH / 2,
  PANEL = BLOCK_WORDS * TILE_COLUMNS,
  CACHE_LINE = 64,
};

// Each thread's scratch memory. A word is 32 bits, and holds two 16-bit values that are LANES apart in their line.
// Words have the type `float` only so that they can be loaded and stored.
typedef struct {
  ALIGNED float panels[BLOCK_COLUMNS / TILE_COLUMNS * PANEL]; // [panel][word][column]
  float strip[TILE_ROWS][BLOCK_WORDS];
  float unpacked[GROUP * BLOCK_DEPTH];
  float column_scales[BLOCK_COLUMNS], row_scales[TILE_ROWS]; // The real value of the integer 1 in each line.
} workspace;
static THREAD_LOCAL workspace thread_workspace;

#define TARGET_NORM 32750.f
// Added to each squared norm, since smaller squares would underflow. A line whose squared norm is far below this is
// rounded to zeros. A line that contains NaN gets a scale of NaN, so the NaN reaches the result.
#define MIN_SQUARED_NORM 1e-30f

INLINE vec scales_of(vec squares) {
  return times(square_root(add(squares, splat(MIN_SQUARED_NORM))), splat(1 / TARGET_NORM));
}

// Scales two vectors by `factor`, rounds them and packs them into words. Adding 1.5 · 2^23 to a float rounds it to an
// integer, and leaves that integer in its low bits.
INLINE vec words_of(vec low, vec high, vec factor) {
  const vec shift = splat(0x1.8p23f);
  return low_halves(mul_add(low, factor, shift), mul_add(high, factor, shift));
}

// Quantizes a line of `depth` floats into words, padded with zeros to a whole GROUP, and returns its scale.
INLINE float pack_line(const float *line, int depth, float *words) {
  vec squares[4] = {splat(0), splat(0), splat(0), splat(0)};
  int at = 0;
  for (; at + 4 * LANES <= depth; at += 4 * LANES) {
    UNROLL for (int i = 0; i < 4; i++) {
      squares[i] = mul_add(load(line + at + i * LANES), load(line + at + i * LANES), squares[i]);
    }
  }
  const float rest = at < depth ? dot(line + at, line + at, depth - at) : 0;
  const float total = sum_lanes(add(add(squares[0], squares[1]), add(squares[2], squares[3]))) + rest;
  const float scale = sqrtf(total + MIN_SQUARED_NORM) * (1 / TARGET_NORM);
  const vec factor = splat(1 / scale);
  for (at = 0; at + 2 * LANES <= depth; at += 2 * LANES) {
    store(words + at / 2, words_of(load(line + at), load(line + at + LANES), factor));
  }
  for (; at < ceil_div(depth, GROUP) * GROUP; at += 2 * LANES) {
    store(words + at / 2,
          words_of(load_up_to(line + at, depth - at), load_up_to(line + at + LANES, depth - at - LANES), factor));
  }
  return scale;
}

INLINE float *panel_column(workspace *work, int column) {
  return work->panels + column / TILE_COLUMNS * PANEL + column % TILE_COLUMNS;
}

// Packs weights for the forward pass, where each stored row is one line, and so one column of the result.
static void pack_by_line(const operand *from, window part, int words, workspace *work) {
  float(*lines)[BLOCK_WORDS] = (float(*)[BLOCK_WORDS])(work->unpacked + BLOCK_DEPTH);
  for (int line = 0; line < part.lines; line += LANES) {
    for (int i = 0; i < min_int(LANES, part.lines - line); i++) {
      const char *row = from->data + (part.line + line + i) * from->stride;
      unpack(from->type, row, 0, 1, part.depth_from, part.depth, work->unpacked);
      work->column_scales[line + i] = pack_line(work->unpacked, part.depth, lines[i]);
    }
    float *column = panel_column(work, line);
    for (int word = 0; word < words; word += LANES) {
      vec square[LANES];
      UNROLL for (int i = 0; i < LANES; i++) square[i] = load(lines[i] + word);
      transpose(square);
      UNROLL for (int i = 0; i < LANES; i++) store(column + (word + i) * TILE_COLUMNS, square[i]);
    }
  }
}

// Packs weights for the backward pass, where each stored row is one depth of every line. A quantized row is a whole
// number of GROUPs long, so the window is too.
static void pack_by_depth(const operand *from, window part, int words, workspace *work) {
  enum { VECTORS = GROUP / LANES };
  float(*values)[GROUP] = (float(*)[GROUP])work->unpacked;
  memset(values + part.depth, 0, (2 * words - part.depth) * sizeof *values);
  for (int line = 0; line < part.lines; line += GROUP) {
    unpack(from->type, from->data + part.depth_from * from->stride, from->stride, part.depth, part.line + line,
           GROUP, *values);
    vec squares[2][VECTORS], factors[VECTORS];
    UNROLL for (int v = 0; v < VECTORS; v++) squares[0][v] = squares[1][v] = splat(0);
    for (int row = 0; row < 2 * words; row += 2) {
      UNROLL for (int i = 0; i < 2 * VECTORS; i++) {
        const vec some = load(values[row + i / VECTORS] + i % VECTORS * LANES);
        squares[i / VECTORS][i % VECTORS] = mul_add(some, some, squares[i / VECTORS][i % VECTORS]);
      }
    }
    UNROLL for (int v = 0; v < VECTORS; v++) {
      const vec scales = scales_of(add(squares[0][v], squares[1][v]));
      store(work->column_scales + line + v * LANES, scales);
      factors[v] = divide(splat(1), scales);
    }
    float *corner = panel_column(work, line);
    for (int word = 0; word < words; word++) {
      const float *low = values[word / LANES * LANES + word];
      UNROLL for (int v = 0; v < VECTORS; v++) {
        float *to = corner + v / TILE_VECTORS * PANEL + word * TILE_COLUMNS + v % TILE_VECTORS * LANES;
        store(to, words_of(load(low + v * LANES), load(low + LANES * GROUP + v * LANES), factors[v]));
      }
    }
  }
}

typedef ivec tile[TILE_ROWS][TILE_VECTORS];

// `height` is a constant wherever this is inlined.
INLINE void sum_rows(const float (*strip)[BLOCK_WORDS], const float *panel, int words, tile out, const int height) {
  tile sums;
  UNROLL for (int row = 0; row < height; row++) {
    UNROLL for (int v = 0; v < TILE_VECTORS; v++) sums[row][v] = splat_integer(0);
  }
  for (int word = 0; word < words; word++) {
    vec right[TILE_VECTORS];
    UNROLL for (int v = 0; v < TILE_VECTORS; v++) right[v] = load(panel + word * TILE_COLUMNS + v * LANES);
    UNROLL for (int row = 0; row < height; row++) {
      const vec left = splat(strip[row][word]);
      UNROLL for (int v = 0; v < TILE_VECTORS; v++) sums[row][v] = add_pair_products(sums[row][v], left, right[v]);
    }
  }
  UNROLL for (int row = 0; row < height; row++) {
    UNROLL for (int v = 0; v < TILE_VECTORS; v++) out[row][v] = sums[row][v];
  }
}

// Not inlined: the inner loop needs every register, so the caller's values must not compete for them.
static NOT_INLINE void sum_tile(const float (*strip)[BLOCK_WORDS], const float *panel, int words, int rows, tile out) {
  if (rows > 2 * ROW_STEP) sum_rows(strip, panel, words, out, 3 * ROW_STEP);
  else if (rows > ROW_STEP) sum_rows(strip, panel, words, out, 2 * ROW_STEP);
  else sum_rows(strip, panel, words, out, ROW_STEP);
}

// The tile's sums beyond `rows` and `columns` come from stale words, and are not stored. The lines of the `next` strip
// are too short for the CPU to fetch ahead by itself, so a part of each is fetched before each tile.
static void multiply_strip(workspace *work, int words, destination out, int rows, int columns, operand next) {
  const int part = ceil_div(2 * words * sizeof(float), ceil_div(columns, TILE_COLUMNS) * CACHE_LINE) * CACHE_LINE;
  for (int column = 0; column < columns; column += TILE_COLUMNS) {
    tile sums;
    for (int row = 0; row < rows; row++) prefetch(out.data + row * out.row_step + column);
    for (int at = 0; at < part; at += CACHE_LINE, next.data += CACHE_LINE) {
      UNROLL for (int row = 0; row < TILE_ROWS; row++) prefetch_to_read(next.data + row * next.stride);
    }
    sum_tile(work->strip, panel_column(work, column), words, rows, sums);
    for (int row = 0; row < rows; row++) {
      UNROLL for (int v = 0; v < TILE_VECTORS; v++) {
        const int at = column + v * LANES;
        float *to = out.data + row * out.row_step + at;
        const vec sum = times(to_floats(sums[row][v]), load(work->column_scales + at));
        const vec before = out.accumulate ? load_up_to(to, columns - at) : splat(0);
        store_up_to(to, mul_add(sum, splat(work->row_scales[row]), before), columns - at);
      }
    }
  }
}

void multiply_in_integers(destination out, const term *product, span rows, span columns) {
  // Without `volatile`, the compiler would look up the thread-local address again at every use.
  workspace *volatile found = &thread_workspace, *work = found;
  const int width = columns.end - columns.first, block_depth = even_part(product->depth, BLOCK_DEPTH);
  float *corner = out.data + columns.first;
  for (int from = 0; from < product->depth; from += block_depth, out.accumulate = true) {
    const int depth = min_int(block_depth, product->depth - from), words = ceil_div(depth, GROUP) * GROUP / 2;
    (product->right.by_depth ? pack_by_depth : pack_by_line)(
        &product->right, (window){columns.first, width, from, depth}, words, work);
    for (int row = rows.first; row < rows.end; row += TILE_ROWS) {
      const int lines = min_int(TILE_ROWS, rows.end - row);
      for (int i = 0; i < lines; i++) {
        const float *line = (const float *)(product->left.data + (row + i) * product->left.stride) + from;
        work->row_scales[i] = pack_line(line, depth, work->strip[i]);
      }
      out.data = corner + row * out.row_step;
      operand next = product->left;
      next.data += (row + lines) * next.stride + from * sizeof(float);
      multiply_strip(work, words, out, lines, width, next);
    }
  }
}
#endif
