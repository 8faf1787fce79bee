// Linear layers: the forward pass, the gradient of the input, and the gradient of the weight.
#include "bytes.h"
#include "multiply.h"
#include "unpack.h"
#include "vector.h"

// Dequantizing a column of weights takes about as long as multiplying it by this many rows.
enum { UNPACKING_ROWS = 24 };

// Computes the terms whose weights are quantized and large in 8-bit integers, and then adds the others. A matrix of
// fewer than MIN_WEIGHTS is too quickly done for its rounding to be worth it.
static void multiply_roughly(destination out, const term *terms, int count, span rows, span columns, int width) {
#ifdef HAS_BYTE_PRODUCTS
  enum { MIN_WEIGHTS = 1 << 16 };
  term others[MAX_INPUTS / 2];
  int kept = 0;
  if (rows.first >= rows.end || columns.first >= columns.end) return;
  for (const term *product = terms; product < terms + count; product++) {
    const int type = product->right.type;
    if (type == F32 || type == F16 || type == BF16 || (int64_t)product->depth * width < MIN_WEIGHTS) {
      others[kept++] = *product;
    } else {
      multiply_in_bytes(out, product, rows, columns);
      out.accumulate = true;
    }
  }
  terms = others, count = kept;
#endif
  multiply(out, terms, count, rows, columns);
}

// Divides the result among the threads as a grid. Threads that split the rows each dequantize the same weights, so rows
// are split only when splitting the columns alone would leave threads idle.
static void multiply_in_parallel(destination out, const term *terms, int count, int rows, int columns, bool in_bytes,
                                 int thread, int threads) {
  const int groups = ceil_div(columns, GROUP);
  int across = 1;
  int64_t min_cost = INT64_MAX;
  for (int parts = 1; parts <= threads; parts++) {
    const int64_t cost = (int64_t)ceil_div(groups, parts) * (ceil_div(rows, threads / parts) + UNPACKING_ROWS);
    if (cost < min_cost) min_cost = cost, across = parts;
  }
  const int down = threads / across, x = thread % across, y = thread / across;
  if (y >= down) return;
  const span own_rows = {split_point(rows, y, down), split_point(rows, y + 1, down)};
  const span own_columns = {split_point(groups, x, across) * GROUP,
                            min_int(split_point(groups, x + 1, across) * GROUP, columns)};
  const unsigned mode = flush_subnormals();
  if (in_bytes) multiply_roughly(out, terms, count, own_rows, own_columns, columns);
  else multiply(out, terms, count, own_rows, own_columns);
  restore_subnormals(mode);
}

// `bounds` is given for a mixture of experts. Each weight is then a stack of matrices, and matrix i multiplies the
// tokens from bounds[i] up to bounds[i + 1].
static int groups_in(const tensor *bounds) { return bounds ? bounds->shape[0] - 1 : 1; }

static span tokens_of(const tensor *bounds, int group, int tokens) {
  if (!bounds) return (span){0, tokens};
  const int32_t *starts = bounds->data;
  return (span){starts[group], starts[group + 1]};
}

static float *row_at(const tensor *of, int row) { return (float *)of->data + row * of->shape[0]; }
static char *matrix_at(const tensor *of, int index) { return (char *)of->data + index * of->strides[2]; }

static void sum_of_products(tensor *result, bool backward, int thread, int threads) {
  int count = 0;
  while (result->inputs[2 * count + 1]) count++;
  const tensor *bounds = result->inputs[2 * count];
  for (int group = 0; group < groups_in(bounds); group++) {
    const span tokens = tokens_of(bounds, group, result->shape[1]);
    term terms[MAX_INPUTS / 2];
    for (int i = 0; i < count; i++) {
      const tensor *input = result->inputs[2 * i], *weight = result->inputs[2 * i + 1];
      const operand weights = {matrix_at(weight, group), weight->strides[1], weight->type, backward};
      terms[i] = (term){by_line(row_at(input, tokens.first), input->shape[0]), weights, input->shape[0]};
    }
    const destination out = {row_at(result, tokens.first), result->shape[0], 1, false};
    const bool in_bytes = result->arguments[0] != 0;
    multiply_in_parallel(out, terms, count, tokens.end - tokens.first, result->shape[0], in_bytes, thread, threads);
  }
}

// Inputs: pairs of an input [inputs, tokens] and a weight [inputs, outputs], then optional bounds.
// Argument: 1 if 8-bit products are allowed.
// Result: the sum of their products, [outputs, tokens].
KERNEL(project) { sum_of_products(result, false, thread, threads); }

// Inputs: as for `project`, with gradients [outputs, tokens] in place of the inputs. Result: [inputs, tokens].
KERNEL(project_backward) { sum_of_products(result, true, thread, threads); }

// Accumulates a weight's gradient in place.
// Inputs: the result itself [inputs, outputs], the layer's input [inputs, tokens], the gradient of its output [outputs,
// tokens], and optional bounds.
KERNEL(add_outer_product) {
  const tensor *narrow = result->inputs[2], *wide = result->inputs[1], *bounds = result->inputs[3];
  destination out = {NULL, result->shape[0], 1, true};
  // The left operand is transposed as it is packed, so it should be the narrower one: for LoRA, the one of width rank.
  if (narrow->shape[0] > wide->shape[0]) {
    narrow = result->inputs[1], wide = result->inputs[2];
    out.column_step = out.row_step, out.row_step = 1;
  }
  for (int group = 0; group < groups_in(bounds); group++) {
    const span tokens = tokens_of(bounds, group, wide->shape[1]);
    if (tokens.first == tokens.end) continue;
    out.data = (float *)matrix_at(result, group);
    const term product = {by_depth(row_at(narrow, tokens.first), narrow->shape[0]),
                          by_depth(row_at(wide, tokens.first), wide->shape[0]), tokens.end - tokens.first};
    multiply_in_parallel(out, &product, 1, narrow->shape[0], wide->shape[0], false, thread, threads);
  }
}
