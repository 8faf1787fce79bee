// A cache-blocked matrix product. Each block of the right operand is dequantized once, and packed into panels that stay
// in the L2 cache. The left operand is then packed a strip of a few rows at a time and multiplied by the panels, with
// each tile of the result accumulated in registers. No weight matrix is ever dequantized whole.
#include "multiply.h"
#include "integer.h"
#include "tile.h"

enum {
  BLOCK_DEPTH = BLOCK_WORDS * WORD_VALUES,
  PANEL = BLOCK_WORDS * TILE_COLUMNS,
};

// Each thread's scratch memory. It is thread-local because it is too large for a thread's stack on some systems.
typedef struct {
  ALIGNED float panels[BLOCK_COLUMNS / TILE_COLUMNS * PANEL]; // [panel][word][column]
  float strip[TILE_ROWS][BLOCK_WORDS];
  float unpacked[LANES][BLOCK_DEPTH]; // Each row must also be able to hold BLOCK_COLUMNS values.
} workspace;
static THREAD_LOCAL workspace thread_workspace;

static const float zeros[sizeof thread_workspace.unpacked[0] / sizeof(float)];

// Returns a window's stored row `index` as floats, or zeros if it is past the window's edge.
INLINE const float *stored_row(const operand *from, window part, int index, float *scratch) {
  if (index >= (from->by_depth ? part.depth : part.lines)) return zeros;
  const char *row = from->data + ((from->by_depth ? part.depth_from : part.line) + index) * from->stride;
  const int first = from->by_depth ? part.line : part.depth_from;
  if (from->type == F32) return (const float *)row + first;
  unpack(from->type, row, from->stride, 1, first, from->by_depth ? part.lines : part.depth, scratch);
  return scratch;
}

INLINE float *panel_column(float *panels, int column) {
  return panels + column / TILE_COLUMNS * PANEL + column % TILE_COLUMNS;
}

INLINE int words_in(int depth) { return ceil_div(depth, WORD_VALUES * WORD_STEP) * WORD_STEP; }

static void pack_right(const operand *from, window part, workspace *work) {
  const int words = words_in(part.depth);
  if (from->by_depth) {
    for (int word = 0; word < words; word++) {
      const float *rows[WORD_VALUES];
      for (int i = 0; i < WORD_VALUES; i++) rows[i] = stored_row(from, part, word * WORD_VALUES + i, work->unpacked[i]);
      for (int line = 0; line < part.lines; line += LANES) {
        vec values[WORD_VALUES];
        for (int i = 0; i < WORD_VALUES; i++) values[i] = load_up_to(rows[i] + line, part.lines - line);
        store(panel_column(work->panels, line) + word * TILE_COLUMNS, words_across(values));
      }
    }
    return;
  }
  for (int line = 0; line < part.lines; line += LANES) {
    const float *rows[LANES];
    for (int i = 0; i < LANES; i++) rows[i] = stored_row(from, part, line + i, work->unpacked[i]);
    float *column = panel_column(work->panels, line);
    for (int word = 0; word < words; word += LANES) {
      vec square[LANES];
      const int at = word * WORD_VALUES;
      UNROLL for (int i = 0; i < LANES; i++) square[i] = words_along(rows[i] + at, part.depth - at);
      transpose(square);
      UNROLL for (int i = 0; i < LANES; i++) store(column + (word + i) * TILE_COLUMNS, square[i]);
    }
  }
}

// Packs the window's lines into the strip, and pads it with lines of zeros up to `height`.
static void pack_left(const operand *from, window part, int height, workspace *work) {
  const int words = words_in(part.depth);
  if (!from->by_depth) {
    for (int line = 0; line < height; line++) {
      const float *row = stored_row(from, part, line, NULL);
      for (int word = 0; word < words; word += LANES) {
        store(work->strip[line] + word, words_along(row + word * WORD_VALUES, part.depth - word * WORD_VALUES));
      }
    }
    return;
  }
  for (int word = 0; word < words; word += LANES) {
    UNROLL for (int first = 0; first < TILE_ROWS; first += LANES) {
      if (first >= height) break;
      vec square[LANES];
      UNROLL for (int i = 0; i < LANES; i++) {
        vec values[WORD_VALUES];
        for (int j = 0; j < WORD_VALUES; j++) {
          values[j] =
              load_masked(stored_row(from, part, (word + i) * WORD_VALUES + j, NULL) + first, part.lines - first);
        }
        square[i] = words_across(values);
      }
      transpose(square);
      UNROLL for (int i = 0; i < min_int(LANES, TILE_ROWS - first); i++) {
        store(work->strip[first + i] + word, square[i]);
      }
    }
  }
}

INLINE void copy_cells(destination to, destination from, int rows, int columns) {
  for (int row = 0; row < rows; row++) {
    float *into = to.data + row * to.row_step;
    const float *cells = from.data + row * from.row_step;
    if (to.column_step == 1 && from.column_step == 1) {
      for (int i = 0; i < columns; i += LANES) store_up_to(into + i, load_up_to(cells + i, columns - i), columns - i);
    } else {
      for (int i = 0; i < columns; i++) into[i * to.column_step] = cells[i * from.column_step];
    }
  }
}

// Multiplies the packed strip by the packed panels. `out` points at the top left corner of their part of the result.
static void multiply_strip(destination out, int rows, int height, int columns, int words, workspace *work) {
  for (int column = 0; column < columns; column += TILE_COLUMNS) {
    const int width = min_int(TILE_COLUMNS, columns - column), vectors = ceil_div(width, LANES);
    float *corner = out.data + column * out.column_step;
    tile job = {work->strip, panel_column(work->panels, column), words, corner, out.row_step, out.accumulate};
    if (rows == height && width == vectors * LANES && out.column_step == 1) {
      run_tile(&job, height, vectors);
      continue;
    }
    // A ragged or transposed tile is summed in a copy, in the same way, so that a value does not depend on its place.
    ALIGNED float copy[TILE_ROWS][TILE_COLUMNS];
    const destination in_place = {corner, out.row_step, out.column_step}, in_copy = {copy[0], TILE_COLUMNS, 1};
    if (out.accumulate) copy_cells(in_copy, in_place, rows, width);
    job.out = copy[0], job.row_step = TILE_COLUMNS;
    run_tile(&job, height, vectors);
    copy_cells(in_place, in_copy, rows, width);
  }
}

void multiply(destination out, const term *terms, int count, span rows, span columns) {
  if (rows.first >= rows.end || columns.first >= columns.end) return;
  // Without `volatile`, the compiler would look up the thread-local address again at every use.
  workspace *volatile found = &thread_workspace, *work = found;
  start_tiles();
  const int block_columns = even_part(columns.end - columns.first, BLOCK_COLUMNS);
  for (int column = columns.first; column < columns.end; column += block_columns) {
    const int width = min_int(block_columns, columns.end - column);
    destination corner = out;
    for (const term *product = terms; product < terms + count; product++) {
#if defined(HAS_PAIR_PRODUCTS) && !defined(WHETSTONE_BF16)
      const int type = product->right.type;
      if (type != F32 && type != F16 && type != BF16) {
        corner.data = out.data;
        multiply_in_integers(corner, product, rows, (span){column, column + width});
        corner.accumulate = true;
        continue;
      }
#endif
      const int block_depth = even_part(product->depth, BLOCK_DEPTH);
      for (int from = 0; from < product->depth; from += block_depth) {
        const int depth = min_int(block_depth, product->depth - from);
        pack_right(&product->right, (window){column, width, from, depth}, work);
        for (int row = rows.first; row < rows.end; row += TILE_ROWS) {
          const int lines = min_int(TILE_ROWS, rows.end - row), height = ceil_div(lines, ROW_STEP) * ROW_STEP;
          pack_left(&product->left, (window){row, lines, from, depth}, height, work);
          corner.data = out.data + row * out.row_step + column * out.column_step;
          multiply_strip(corner, lines, height, width, words_in(depth), work);
        }
        corner.accumulate = true;
      }
    }
  }
  finish_tiles();
}
