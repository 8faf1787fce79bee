// Each value of the wide operand is used only a few times, so packing it as multiply.c does would take longer than the
// arithmetic. It is read in place instead, a few tokens' rows at a time, from left to right.
#include "outer-product.h"
#include "vector.h"

enum {
  TILE_ROWS = REGISTERS / 2,
  SQUARE = TILE_ROWS > LANES ? TILE_ROWS : LANES, // A square of this side is a whole number of tiles.
  MAX_NARROW = 64,
  BLOCK_TOKENS = 16,
  FETCH_AHEAD = 32, // In floats.
};

bool is_narrow(const outer_product *product) {
  const bool is_whole = product->rows % SQUARE == 0 && product->columns % SQUARE == 0;
  return is_whole && min_int(product->rows, product->columns) <= MAX_NARROW;
}

// Adds some tokens to the TILE_ROWS × LANES values from `row` and `column` on.
static void add_tokens(const outer_product *product, span tokens, int row, int column) {
  const ptrdiff_t rows = product->rows, columns = product->columns;
  const float *down = product->down + tokens.first * rows + row;
  const float *across = product->across + tokens.first * columns + column;
  float *out = product->out + row * columns + column;
  vec sums[TILE_ROWS];
  UNROLL for (int i = 0; i < TILE_ROWS; i++) sums[i] = splat(0), prefetch(out + i * columns);
  for (int token = tokens.first; token < tokens.end; token++, down += rows, across += columns) {
    prefetch_to_read((rows > columns ? down : across) + FETCH_AHEAD);
    const vec values = load(across);
    UNROLL for (int i = 0; i < TILE_ROWS; i++) sums[i] = mul_add(splat(down[i]), values, sums[i]);
  }
  UNROLL for (int i = 0; i < TILE_ROWS; i++) store(out + i * columns, add(load(out + i * columns), sums[i]));
}

void add_narrow_product(const outer_product *product, int thread, int threads) {
  const bool is_tall = product->rows > product->columns;
  const int squares = (is_tall ? product->rows : product->columns) / SQUARE;
  const span own = {split_point(squares, thread, threads), split_point(squares, thread + 1, threads)};
  const unsigned mode = flush_subnormals();
  for (int first = 0; first < product->tokens; first += BLOCK_TOKENS) {
    const span tokens = {first, min_int(first + BLOCK_TOKENS, product->tokens)};
    for (int at = own.first * SQUARE; at < own.end * SQUARE; at += SQUARE) {
      const span rows = is_tall ? (span){at, at + SQUARE} : (span){0, product->rows};
      const span columns = is_tall ? (span){0, product->columns} : (span){at, at + SQUARE};
      for (int row = rows.first; row < rows.end; row += TILE_ROWS) {
        for (int column = columns.first; column < columns.end; column += LANES) add_tokens(product, tokens, row, column);
      }
    }
  }
  restore_subnormals(mode);
}
