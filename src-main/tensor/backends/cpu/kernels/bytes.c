// Multiplies by quantized weights in 8-bit integers, four to a word. multiply.h defines the terms line and depth.
//
// Each line has its own scale in each run of values along the depth, which confines an outlier's harm to that run. The
// instructions take one unsigned operand, so an OFFSET is added to the weights.
//
// A header for each instruction set defines RUN, OFFSET and these:
// - scale_along: the scale of a run of consecutive values.
// - scales_across: the scales of a run of LANES lines of weights, whose values at each depth are GROUP floats apart.
// - add_byte_products: adds the dot product of each lane's two words to that lane's sums.
// - negated_total: the word that cancels the sums of all the lanes.
// - value_of_sums: each lane's sums as a float.
#include "bytes.h"
#ifdef HAS_BYTE_PRODUCTS
#ifdef WHETSTONE_VNNI
#include "bytes-vnni.h"
#else
#include "bytes-avx2.h"
#endif

enum {
  RUN_WORDS = RUN / 4,
  STEP = 64, // The last run of a line is multiplied only as far as it has values, in steps of this many.
  TILE_ROWS = REGISTERS * 3 / 8,
  TILE_VECTORS = 2,
  TILE_COLUMNS = TILE_VECTORS * LANES,
  BLOCK_RUNS = 10,
  BLOCK_DEPTH = BLOCK_RUNS * RUN,
  BYTE_COLUMNS = 2 * BLOCK_COLUMNS,
  CACHE_LINE = 64,
};

// Words have the type `float` only so that they can be loaded and stored. A scale is the real value of the integer 1.
typedef struct {
  float words[RUN_WORDS][TILE_COLUMNS], scales[TILE_COLUMNS];
} panel_run;
typedef struct {
  ALIGNED float words[TILE_ROWS][RUN_WORDS];
  float scales[TILE_ROWS];
  int32_t starts[TILE_ROWS]; // What a row's sums start from, so that the weights' OFFSET cancels out.
} strip_run;

typedef struct {
  ALIGNED panel_run panels[BYTE_COLUMNS / TILE_COLUMNS * BLOCK_RUNS]; // [panel][run]
  ALIGNED strip_run strip[BLOCK_RUNS];
  ALIGNED float unpacked[GROUP * RUN];
  ALIGNED float low_rank_panels[BYTE_COLUMNS * MAX_RANK]; // [panel][depth][column]
  float low_rank_strip[TILE_ROWS][MAX_RANK];
  int rank; // 0 if the block has no low-rank product.
} workspace;
static THREAD_LOCAL workspace thread_workspace;

// Rounds 4 × LANES consecutive values to signed bytes.
INLINE ivec bytes_along(const float *from, vec factor) {
  ivec rounded[4];
  UNROLL for (int i = 0; i < 4; i++) rounded[i] = nearest_integers(times(load(from + i * LANES), factor));
  // Packing works within each 128 bits, so the words come out in another order.
  const ivec mixed = V(packs_epi16)(V(packs_epi32)(rounded[0], rounded[1]), V(packs_epi32)(rounded[2], rounded[3]));
#ifdef __AVX512F__
  return _mm512_permutexvar_epi32(_mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15), mixed);
#else
  return _mm256_permutevar8x32_epi32(mixed, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
#endif
}

// Packs one row of the strip. The scales come first, in a loop of their own, so that their latencies overlap.
static void pack_row(const float *line, int depth, int row, workspace *work) {
  const int runs = ceil_div(depth, RUN);
  if (depth % RUN != 0) {
    memcpy(work->unpacked, line, depth * sizeof(float));
    memset(work->unpacked + depth, 0, (runs * RUN - depth) * sizeof(float));
    line = work->unpacked;
  }
  for (int run = 0; run < runs; run++) work->strip[run].scales[row] = scale_along(line + run * RUN, false);
  for (int run = 0; run < runs; run++) {
    strip_run *to = work->strip + run;
    const vec factor = splat(1 / to->scales[row]);
    ivec sums = splat_integer(0);
    UNROLL for (int word = 0; word < RUN_WORDS; word += LANES) {
      const vec bytes = as_floats(bytes_along(line + run * RUN + 4 * word, factor));
      store(to->words[row] + word, bytes);
      sums = add_byte_products(sums, as_floats(V(set1_epi8)((char)OFFSET)), bytes);
    }
    to->starts[row] = negated_total(sums);
  }
}

INLINE panel_run *panel_at(workspace *work, int column, int runs) { return work->panels + column / TILE_COLUMNS * runs; }

// Packs one run of LANES lines, which follow one another.
INLINE void pack_along(const float *lines, panel_run *to, int side) {
  float factors[LANES];
  for (int i = 0; i < LANES; i++) factors[i] = scale_along(lines + i * RUN, true);
  store(to->scales + side, load(factors));
  store(factors, divide(splat(1), load(factors)));
  for (int word = 0; word < RUN_WORDS; word += LANES) {
    vec square[LANES];
    UNROLL for (int i = 0; i < LANES; i++) {
      const ivec bytes = bytes_along(lines + i * RUN + 4 * word, splat(factors[i]));
      square[i] = as_floats(V(add_epi8)(bytes, V(set1_epi8)((char)OFFSET)));
    }
    transpose(square);
    UNROLL for (int i = 0; i < LANES; i++) store(to->words[word + i] + side, square[i]);
  }
}

// Packs weights for the forward pass, where each stored row is one line.
static void pack_by_line(const operand *from, window part, workspace *work) {
  const int runs = ceil_div(part.depth, RUN);
  for (int line = 0; line < part.lines; line += LANES) {
    const char *first = from->data + (part.line + line) * from->stride;
    const int lines = min_int(LANES, part.lines - line);
    for (int run = 0; run < runs; run++) {
      const int start = part.depth_from + run * RUN, count = min_int(RUN, part.depth - run * RUN);
      if (count == RUN) {
        unpack(from->type, first, from->stride, lines, start, RUN, work->unpacked);
      } else {
        memset(work->unpacked, 0, sizeof work->unpacked);
        for (int i = 0; i < lines; i++) {
          unpack(from->type, first + i * from->stride, 0, 1, start, count, work->unpacked + i * RUN);
        }
      }
      pack_along(work->unpacked, panel_at(work, line, runs) + run, line % TILE_COLUMNS);
    }
  }
}

// Packs one run of LANES lines, whose values at each depth are GROUP floats apart.
INLINE void pack_across(const float *values, panel_run *to, int side) {
  const vec scales = scales_across(values);
  store(to->scales + side, scales);
  // Adding 1.5 · 2^23 to a float rounds it to an integer, and leaves that integer in its low bits.
  const vec factor = divide(splat(1), scales), shift = splat(0x1.8p23f + OFFSET);
  for (int word = 0; word < RUN_WORDS; word++) {
    vec rounded[4];
    UNROLL for (int i = 0; i < 4; i++) rounded[i] = mul_add(load(values + (4 * word + i) * GROUP), factor, shift);
    const ivec even = as_bits(low_halves(rounded[0], rounded[2])), odd = as_bits(low_halves(rounded[1], rounded[3]));
    store(to->words[word] + side, V(or_ps)(as_floats(even), as_floats(shift_up(odd, 8))));
  }
}

// Packs weights for the backward pass, where each stored row is one depth of every line.
static void pack_by_depth(const operand *from, window part, workspace *work) {
  const int runs = ceil_div(part.depth, RUN);
  for (int run = 0; run < runs; run++) {
    const int rows = min_int(RUN, part.depth - run * RUN);
    const char *first = from->data + (part.depth_from + run * RUN) * from->stride;
    memset(work->unpacked + rows * GROUP, 0, (RUN - rows) * GROUP * sizeof(float));
    for (int line = 0; line < part.lines; line += GROUP) {
      unpack(from->type, first, from->stride, rows, part.line + line, GROUP, work->unpacked);
      for (int i = 0; i < GROUP; i += LANES) {
        pack_across(work->unpacked + i, panel_at(work, line + i, runs) + run, i % TILE_COLUMNS);
      }
    }
  }
}

static void pack_low_rank(const operand *from, window part, workspace *work) {
  const ptrdiff_t stride = from->stride / sizeof(float);
  const ptrdiff_t line_step = from->by_depth ? 1 : stride, depth_step = from->by_depth ? stride : 1;
  for (int first = 0; first < part.lines; first += TILE_COLUMNS) {
    const float *lines = (const float *)from->data + (part.line + first) * line_step;
    const int count = min_int(TILE_COLUMNS, part.lines - first);
    for (int at = 0; at < work->rank; at++) {
      float *to = work->low_rank_panels + first * work->rank + at * TILE_COLUMNS;
      for (int line = 0; line < count; line++) to[line] = lines[line * line_step + at * depth_step];
    }
  }
}

// Sets a whole tile to its low-rank product, or to zero if there is none.
static NOT_INLINE void start_tile(const workspace *work, int column, float (*out)[TILE_COLUMNS]) {
  const float *panel = work->low_rank_panels + column * work->rank;
  vec sums[TILE_ROWS][TILE_VECTORS];
  UNROLL for (int row = 0; row < TILE_ROWS; row++) sums[row][0] = sums[row][1] = splat(0);
  for (int at = 0; at < work->rank; at++, panel += TILE_COLUMNS) {
    const vec right[] = {load(panel), load(panel + LANES)};
    UNROLL for (int row = 0; row < TILE_ROWS; row++) {
      const vec left = splat(work->low_rank_strip[row][at]);
      UNROLL for (int v = 0; v < TILE_VECTORS; v++) sums[row][v] = mul_add(left, right[v], sums[row][v]);
    }
  }
  UNROLL for (int i = 0; i < TILE_ROWS * TILE_VECTORS; i++) store(out[i / 2] + i % 2 * LANES, sums[i / 2][i % 2]);
}

// One cache line from each of TILE_ROWS rows, which are `stride` bytes apart.
typedef struct {
  const char *first;
  ptrdiff_t stride;
} fetch;

// Adds a strip times a panel to a whole tile of `out`. Not inlined: the inner loop needs every register.
// Each STEP of the depth makes one of the `fetches`, a line at a time, since a burst of them would stall the CPU.
static NOT_INLINE void add_tile(const strip_run *strip, const panel_run *panel, int depth, float (*out)[TILE_COLUMNS],
                                const fetch *fetches) {
  for (; depth > 0; depth -= RUN, strip++, panel++) {
    ivec sums[TILE_ROWS][TILE_VECTORS];
    UNROLL for (int row = 0; row < TILE_ROWS; row++) sums[row][0] = sums[row][1] = splat_integer(strip->starts[row]);
    for (int first = 0; first < RUN_WORDS && 4 * first < depth; first += STEP / 4) {
      fetch ahead = *fetches++;
      UNROLL for (int at = 0; at < STEP / 4; at++) {
        const int word = first + at;
        if (at < TILE_ROWS) prefetch_to_l2(ahead.first), ahead.first += ahead.stride;
        const vec right[] = {load(panel->words[word]), load(panel->words[word] + LANES)};
        UNROLL for (int row = 0; row < TILE_ROWS; row++) {
          const vec left = splat(strip->words[row][word]);
          UNROLL for (int v = 0; v < TILE_VECTORS; v++) sums[row][v] = add_byte_products(sums[row][v], right[v], left);
        }
      }
    }
    // Without this, the compiler would keep `out` in the registers that the sums need.
    memory_barrier();
    UNROLL for (int row = 0; row < TILE_ROWS; row++) {
      UNROLL for (int v = 0; v < TILE_VECTORS; v++) {
        const vec sum = value_of_sums(sums[row][v]);
        float *to = out[row] + v * LANES;
        store(to, mul_add(times(sum, load(panel->scales + v * LANES)), splat(strip->scales[row]), load(to)));
      }
    }
  }
}

// The tile's sums beyond `rows` and `columns` come from stale words, and are not stored. Each tile fetches the next
// tile of `out`, and a part of the `next` strip's lines.
static void sweep_panels(workspace *work, int depth, destination out, int rows, int columns, operand next) {
  const int runs = ceil_div(depth, RUN);
  const int part = ceil_div(runs * RUN * sizeof(float), ceil_div(columns, TILE_COLUMNS) * CACHE_LINE) * CACHE_LINE;
  for (int column = 0; column < columns; column += TILE_COLUMNS) {
    ALIGNED float sums[TILE_ROWS][TILE_COLUMNS];
    start_tile(work, column, sums);
    fetch fetches[BLOCK_DEPTH / STEP], *last = fetches;
    const fetch *end = fetches + ceil_div(depth, STEP);
    for (int at = 0; at < TILE_COLUMNS; at += CACHE_LINE / sizeof(float)) {
      *last++ = (fetch){(const char *)(out.data + column + TILE_COLUMNS + at), out.row_step * sizeof(float)};
    }
    for (int at = 0; at < part && last < end; at += CACHE_LINE, next.data += CACHE_LINE) {
      *last++ = (fetch){next.data, next.stride};
    }
    while (last < end) *last++ = (fetch){(const char *)sums, 0};
    add_tile(work->strip, panel_at(work, column, runs), depth, sums, fetches);
    for (int row = 0; row < rows; row++) {
      UNROLL for (int at = 0; at < TILE_COLUMNS; at += LANES) {
        float *to = out.data + row * out.row_step + column + at;
        const vec before = out.accumulate ? load_up_to(to, columns - column - at) : splat(0);
        store_up_to(to, add(load(sums[row] + at), before), columns - column - at);
      }
    }
  }
}

static void multiply_block(destination out, const term *product, const term *low_rank, span rows, window part,
                           workspace *work) {
  work->rank = low_rank ? low_rank->depth : 0;
  if (low_rank) pack_low_rank(&low_rank->right, part, work);
  (product->right.by_depth ? pack_by_depth : pack_by_line)(&product->right, part, work);
  float *corner = out.data + part.line;
  for (int row = rows.first; row < rows.end; row += TILE_ROWS) {
    const int lines = min_int(TILE_ROWS, rows.end - row);
    operand left = product->left;
    left.data += row * left.stride + part.depth_from * sizeof(float);
    for (int i = 0; i < lines; i++, left.data += left.stride) pack_row((const float *)left.data, part.depth, i, work);
    for (int i = 0; low_rank && i < lines; i++) {
      const char *line = low_rank->left.data + (row + i) * low_rank->left.stride;
      memcpy(work->low_rank_strip[i], line, work->rank * sizeof(float));
    }
    out.data = corner + row * out.row_step;
    sweep_panels(work, part.depth, out, lines, part.lines, left);
  }
}

void multiply_in_bytes(destination out, const term *product, const term *low_rank, span rows, span columns) {
  // Without `volatile`, the compiler would look up the thread-local address again at every use.
  workspace *volatile found = &thread_workspace, *work = found;
  const int width = even_part(columns.end - columns.first, BYTE_COLUMNS);
  const int depth = ceil_div(even_part(product->depth, BLOCK_DEPTH), RUN) * RUN;
  for (int column = columns.first; column < columns.end; column += width) {
    destination to = out;
    for (int from = 0; from < product->depth; from += depth, to.accumulate = true) {
      const window part = {column, min_int(width, columns.end - column), from, min_int(depth, product->depth - from)};
      multiply_block(to, product, from == 0 ? low_rank : NULL, rows, part, work);
    }
  }
}
#endif
