// Multiplies by quantized weights in 8-bit integers, on AVX2. multiply.h defines the terms line and depth.
//
// vpmaddubsw multiplies twice as many values as the 16-bit instruction, but its sums have only 16 bits, and widening
// each would cost all that was gained. So the sums stay in 16 bits for a whole run of 64 values along the depth. Each
// line has its own scale in each run, which confines an outlier's harm to that run.
//
// A word holds four values. The first two of every word go to one 16-bit sum, and the last two to another. The scales
// bound the L2 norm of both those halves of a run, so by the Cauchy-Schwarz inequality each sum ends within 16 bits. It
// may wrap around on the way. Rounding changes a product by about 1.5% of its size.
#include "bytes.h"
#ifdef HAS_BYTE_PRODUCTS
#include "unpack.h"

enum {
  RUN = 64,
  RUN_WORDS = RUN / 4,
  TILE_ROWS = 6,
  TILE_VECTORS = 2,
  TILE_COLUMNS = TILE_VECTORS * LANES,
  BLOCK_RUNS = 10,
  BLOCK_DEPTH = BLOCK_RUNS * RUN,
  BYTE_COLUMNS = 2 * BLOCK_COLUMNS,
  CACHE_LINE = 64,
  // The instruction takes one unsigned operand, so this is added to the weights. They keep to 7 bits, since the
  // instruction would otherwise saturate.
  OFFSET = 64,
};

// The bounds on a run's integers. Rounding adds at most √32 / 2 to the norm of a half, and 153 · 214 is under 2^15.
typedef struct {
  float value, norm;
} bounds;
static const bounds WEIGHTS = {63, 150}, INPUTS = {127, 211};
// As in integer.c: smaller squares would underflow.
#define MIN_SQUARED_NORM 1e-30f

// Words have the type `float` only so that they can be loaded and stored. A scale is the real value of the integer 1.
typedef struct {
  float words[RUN_WORDS][TILE_COLUMNS], scales[TILE_COLUMNS];
} panel_run;
typedef struct {
  float words[TILE_ROWS][RUN_WORDS], scales[TILE_ROWS];
  float starts[TILE_ROWS]; // What a row's two sums start from, so that the weights' OFFSET cancels out.
  float padding[4];
} strip_run;

typedef struct {
  ALIGNED panel_run panels[BYTE_COLUMNS / TILE_COLUMNS * BLOCK_RUNS]; // [panel][run]
  ALIGNED strip_run strip[BLOCK_RUNS];
  ALIGNED float unpacked[LANES * BLOCK_DEPTH];
} workspace;
static THREAD_LOCAL workspace thread_workspace;

INLINE vec magnitude(vec values) { return _mm256_andnot_ps(splat(-0.0f), values); }
INLINE vec other_half(vec values) { return _mm256_permute2f128_ps(values, values, 1); }
INLINE vec other_pair(vec values) { return _mm256_permute_ps(values, 0x4e); }
INLINE vec neighbours(vec values) { return _mm256_permute_ps(values, 0xb1); }

// Takes the squared norms of a run's two halves, and its largest magnitude. A NaN in the run makes the scale NaN.
INLINE vec scale_of(vec first, vec second, vec largest, bounds limit) {
  const vec norm = square_root(add(vec_max(first, second), splat(MIN_SQUARED_NORM)));
  const vec scale = vec_max(times(largest, splat(1 / limit.value)), times(norm, splat(1 / limit.norm)));
  return mul_add(add(first, second), splat(0), scale);
}

// Returns the scale of a run of consecutive values, in every lane.
INLINE vec scale_along(const float *run, bounds limit) {
  vec squares[2] = {splat(0), splat(0)}, largest = splat(0);
  UNROLL for (int i = 0; i < RUN / LANES; i++) {
    const vec values = load(run + i * LANES);
    squares[i % 2] = mul_add(values, values, squares[i % 2]);
    largest = vec_max(largest, magnitude(values));
  }
  vec halves = add(squares[0], squares[1]);
  halves = add(halves, other_half(halves));
  halves = add(halves, neighbours(halves));
  largest = vec_max(largest, other_half(largest));
  largest = vec_max(largest, other_pair(largest));
  return scale_of(halves, other_pair(halves), vec_max(largest, neighbours(largest)), limit);
}

// Rounds 32 consecutive values to signed bytes.
INLINE ivec bytes_along(const float *from, vec factor) {
  ivec rounded[4];
  UNROLL for (int i = 0; i < 4; i++) rounded[i] = nearest_integers(times(load(from + i * LANES), factor));
  const ivec mixed =
      _mm256_packs_epi16(_mm256_packs_epi32(rounded[0], rounded[1]), _mm256_packs_epi32(rounded[2], rounded[3]));
  return _mm256_permutevar8x32_epi32(mixed, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

// Packs one row of the strip. The scales come first, in a loop of their own, so that their square roots overlap.
static void pack_row(const float *line, int depth, int row, workspace *work) {
  const int runs = ceil_div(depth, RUN);
  if (depth % RUN != 0) {
    memcpy(work->unpacked, line, depth * sizeof(float));
    memset(work->unpacked + depth, 0, (runs * RUN - depth) * sizeof(float));
    line = work->unpacked;
  }
  for (int run = 0; run < runs; run++) work->strip[run].scales[row] = _mm256_cvtss_f32(scale_along(line + run * RUN, INPUTS));
  for (int run = 0; run < runs; run++) {
    strip_run *to = work->strip + run;
    const vec factor = splat(1 / to->scales[row]);
    ivec sums = splat_integer(0);
    UNROLL for (int i = 0; i < 2; i++) {
      const ivec bytes = bytes_along(line + run * RUN + i * RUN / 2, factor);
      store(to->words[row] + i * LANES, as_floats(bytes));
      sums = _mm256_sub_epi16(sums, _mm256_maddubs_epi16(_mm256_set1_epi8(OFFSET), bytes));
    }
    sums = _mm256_add_epi16(sums, as_bits(other_half(as_floats(sums))));
    sums = _mm256_add_epi16(sums, as_bits(other_pair(as_floats(sums))));
    sums = _mm256_add_epi16(sums, as_bits(neighbours(as_floats(sums))));
    _mm_store_ss(to->starts + row, _mm256_castps256_ps128(as_floats(sums)));
  }
}

INLINE panel_run *panel_at(workspace *work, int column, int runs) { return work->panels + column / TILE_COLUMNS * runs; }

// Packs weights for the forward pass, where each stored row is one line.
static void pack_by_line(const operand *from, window part, workspace *work) {
  const int runs = ceil_div(part.depth, RUN);
  float(*lines)[BLOCK_DEPTH] = (float(*)[BLOCK_DEPTH])work->unpacked;
  for (int i = 0; i < LANES; i++) memset(lines[i] + part.depth, 0, (runs * RUN - part.depth) * sizeof(float));
  for (int line = 0; line < part.lines; line += LANES) {
    panel_run *panel = panel_at(work, line, runs);
    const int side = line % TILE_COLUMNS;
    for (int i = 0; i < min_int(LANES, part.lines - line); i++) {
      unpack(from->type, from->data + (part.line + line + i) * from->stride, 0, 1, part.depth_from, part.depth, lines[i]);
      for (int run = 0; run < runs; run++) {
        panel[run].scales[side + i] = _mm256_cvtss_f32(scale_along(lines[i] + run * RUN, WEIGHTS));
      }
    }
    for (int run = 0; run < runs; run++) {
      float factors[LANES];
      store(factors, divide(splat(1), load(panel[run].scales + side)));
      for (int word = 0; word < RUN_WORDS; word += LANES) {
        vec square[LANES];
        UNROLL for (int i = 0; i < LANES; i++) {
          const ivec bytes = bytes_along(lines[i] + run * RUN + 4 * word, splat(factors[i]));
          square[i] = as_floats(_mm256_add_epi8(bytes, _mm256_set1_epi8(OFFSET)));
        }
        transpose(square);
        UNROLL for (int i = 0; i < LANES; i++) store(panel[run].words[word + i] + side, square[i]);
      }
    }
  }
}

// Packs one run of LANES lines, whose values at each depth are GROUP floats apart.
INLINE void pack_across(const float *values, panel_run *to, int side) {
  vec squares[4] = {splat(0), splat(0), splat(0), splat(0)}, largest[2] = {splat(0), splat(0)};
  for (int at = 0; at < RUN; at += 4) {
    UNROLL for (int i = 0; i < 4; i++) {
      const vec some = load(values + (at + i) * GROUP);
      squares[i] = mul_add(some, some, squares[i]);
      largest[i % 2] = vec_max(largest[i % 2], magnitude(some));
    }
  }
  const vec scales =
      scale_of(add(squares[0], squares[1]), add(squares[2], squares[3]), vec_max(largest[0], largest[1]), WEIGHTS);
  store(to->scales + side, scales);
  // Adding 1.5 · 2^23 to a float rounds it to an integer, and leaves that integer in its low bits.
  const vec factor = divide(splat(1), scales), shift = splat(0x1.8p23f + OFFSET);
  for (int word = 0; word < RUN_WORDS; word++) {
    vec rounded[4];
    UNROLL for (int i = 0; i < 4; i++) rounded[i] = mul_add(load(values + (4 * word + i) * GROUP), factor, shift);
    const ivec even = as_bits(low_halves(rounded[0], rounded[2])), odd = as_bits(low_halves(rounded[1], rounded[3]));
    store(to->words[word] + side, as_floats(_mm256_or_si256(even, shift_up(odd, 8))));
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

INLINE ivec add_byte_products(ivec sums, vec weights, vec inputs) {
#ifdef __GNUC__
  // This is assembly because, given intrinsics, the compiler reassociates the sums and runs out of registers.
  ivec products;
  __asm__("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0" : "+v"(sums), "=&v"(products) : "v"(weights), "v"(inputs));
  return sums;
#else
  return _mm256_add_epi16(sums, _mm256_maddubs_epi16(as_bits(weights), as_bits(inputs)));
#endif
}

// Adds a strip times a panel to a whole tile of `out`. Not inlined: the inner loop needs every register.
static NOT_INLINE void add_tile(const strip_run *strip, const panel_run *panel, int runs, float (*out)[TILE_COLUMNS]) {
  for (; runs > 0; runs--, strip++, panel++) {
    ivec sums[TILE_ROWS][TILE_VECTORS];
    UNROLL for (int row = 0; row < TILE_ROWS; row++) sums[row][0] = sums[row][1] = as_bits(splat(strip->starts[row]));
    UNROLL for (int word = 0; word < RUN_WORDS; word++) {
      const vec right[] = {load(panel->words[word]), load(panel->words[word] + LANES)};
      UNROLL for (int row = 0; row < TILE_ROWS; row++) {
        const vec left = splat(strip->words[row][word]);
        UNROLL for (int v = 0; v < TILE_VECTORS; v++) sums[row][v] = add_byte_products(sums[row][v], right[v], left);
      }
    }
    // Without this, the compiler would keep `out` in the registers that the sums need.
    memory_barrier();
    UNROLL for (int row = 0; row < TILE_ROWS; row++) {
      UNROLL for (int v = 0; v < TILE_VECTORS; v++) {
        const vec sum = to_floats(_mm256_madd_epi16(sums[row][v], _mm256_set1_epi16(1)));
        float *to = out[row] + v * LANES;
        store(to, mul_add(times(sum, load(panel->scales + v * LANES)), splat(strip->scales[row]), load(to)));
      }
    }
  }
}

// The tile's sums beyond `rows` and `columns` come from stale words, and are not stored. As in integer.c, a part of
// the `next` strip's lines is fetched before each tile.
static void multiply_strip(workspace *work, int runs, destination out, int rows, int columns, operand next) {
  const int part = ceil_div(runs * RUN * sizeof(float), ceil_div(columns, TILE_COLUMNS) * CACHE_LINE) * CACHE_LINE;
  for (int column = 0; column < columns; column += TILE_COLUMNS) {
    ALIGNED float sums[TILE_ROWS][TILE_COLUMNS];
    UNROLL for (int i = 0; i < TILE_ROWS * TILE_VECTORS; i++) store(sums[i / 2] + i % 2 * LANES, splat(0));
    for (int row = 0; row < rows; row++) prefetch(out.data + row * out.row_step + column);
    for (int at = 0; at < part; at += CACHE_LINE, next.data += CACHE_LINE) {
      UNROLL for (int row = 0; row < TILE_ROWS; row++) prefetch_to_read(next.data + row * next.stride);
    }
    add_tile(work->strip, panel_at(work, column, runs), runs, sums);
    for (int row = 0; row < rows; row++) {
      UNROLL for (int at = 0; at < TILE_COLUMNS; at += LANES) {
        float *to = out.data + row * out.row_step + column + at;
        const vec before = out.accumulate ? load_up_to(to, columns - column - at) : splat(0);
        store_up_to(to, add(load(sums[row] + at), before), columns - column - at);
      }
    }
  }
}

static void multiply_block(destination out, const term *product, span rows, window part, workspace *work) {
  (product->right.by_depth ? pack_by_depth : pack_by_line)(&product->right, part, work);
  float *corner = out.data + part.line;
  for (int row = rows.first; row < rows.end; row += TILE_ROWS) {
    const int lines = min_int(TILE_ROWS, rows.end - row);
    operand left = product->left;
    left.data += row * left.stride + part.depth_from * sizeof(float);
    for (int i = 0; i < lines; i++, left.data += left.stride) pack_row((const float *)left.data, part.depth, i, work);
    out.data = corner + row * out.row_step;
    multiply_strip(work, ceil_div(part.depth, RUN), out, lines, part.lines, left);
  }
}

void multiply_in_bytes(destination out, const term *product, span rows, span columns) {
  // Without `volatile`, the compiler would look up the thread-local address again at every use.
  workspace *volatile found = &thread_workspace, *work = found;
  const int width = even_part(columns.end - columns.first, BYTE_COLUMNS);
  const int depth = ceil_div(even_part(product->depth, BLOCK_DEPTH), RUN) * RUN;
  for (int column = columns.first; column < columns.end; column += width) {
    destination to = out;
    for (int from = 0; from < product->depth; from += depth, to.accumulate = true) {
      const window part = {column, min_int(width, columns.end - column), from, min_int(depth, product->depth - from)};
      multiply_block(to, product, rows, part, work);
    }
  }
}
#endif
