// Linear layers: the forward pass, the gradient of the input, and the gradient of the weight.
#include "bytes.h"
#include "multiply.h"
#include "outer-product.h"
#include "unpack.h"
#include "vector.h"

// Dequantizing a column of weights takes about as long as multiplying it by this many rows.
enum { UNPACKING_ROWS = 24 };

// Computes the terms whose weights are quantized and large in 8-bit integers, and then adds the others. A matrix of
// fewer than MIN_WEIGHTS is too quickly done for its rounding to be worth it.
static void multiply_roughly(destination out, const term *terms, int count, span rows, span columns, int width) {
#ifdef HAS_BYTE_PRODUCTS
  enum { MIN_WEIGHTS = 1 << 16 };
  term rough[MAX_INPUTS / 2], others[MAX_INPUTS / 2];
  int rough_count = 0, kept = 0;
  if (rows.first >= rows.end || columns.first >= columns.end) return;
  for (const term *product = terms; product < terms + count; product++) {
    const int type = product->right.type;
    const bool is_exact = type == F32 || type == F16 || type == BF16 || (int64_t)product->depth * width < MIN_WEIGHTS;
    if (is_exact) others[kept++] = *product;
    else rough[rough_count++] = *product;
  }
  for (int i = 0; i < rough_count; i++, out.accumulate = true) {
    const bool has_low_rank = kept > 0 && others[kept - 1].right.type == F32 && others[kept - 1].depth <= MAX_RANK;
    multiply_in_bytes(out, rough + i, has_low_rank ? others + --kept : NULL, rows, columns);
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

static void add_packed_product(const outer_product *of, int thread, int threads) {
  const operand down = by_depth(of->down, of->rows), across = by_depth(of->across, of->columns);
  // The left operand is transposed as it is packed, so it should be the narrower one.
  if (of->rows > of->columns) {
    const destination out = {of->out, 1, of->columns, true};
    multiply_in_parallel(out, &(term){across, down, of->tokens}, 1, of->columns, of->rows, false, thread, threads);
  } else {
    const destination out = {of->out, of->columns, 1, true};
    multiply_in_parallel(out, &(term){down, across, of->tokens}, 1, of->rows, of->columns, false, thread, threads);
  }
}

// Accumulates a weight's gradient in place.
// Inputs: the result itself [inputs, outputs], the layer's input [inputs, tokens], the gradient of its output [outputs,
// tokens], and optional bounds.
KERNEL(add_outer_product) {
  const tensor *input = result->inputs[1], *gradient = result->inputs[2], *bounds = result->inputs[3];
  for (int group = 0; group < groups_in(bounds); group++) {
    const span tokens = tokens_of(bounds, group, input->shape[1]);
    if (tokens.first == tokens.end) continue;
    const outer_product product = {(float *)matrix_at(result, group), row_at(gradient, tokens.first),
                                   row_at(input, tokens.first), gradient->shape[0], input->shape[0],
                                   tokens.end - tokens.first};
    (is_narrow(&product) ? add_narrow_product : add_packed_product)(&product, thread, threads);
  }
}
