// Linear layers: forward, back to the input, and back to the weight.
#include "multiply.h"
#include "unpack.h"
#include "vector.h"

// Unpacking a column of weights takes about as long as multiplying it by this many rows.
enum { UNPACKING_ROWS = 24 };

// Divides the result among the threads as a grid. Sharing rows unpacks a weight twice, so it is done only when the
// columns alone would leave threads idle.
static void multiply_in_parallel(destination out, const term *terms, int count, int rows, int columns,
                                 int thread, int threads) {
  const int groups = parts_of(columns, GROUP);
  int across = 1;
  int64_t least = INT64_MAX;
  for (int parts = 1; parts <= threads; parts++) {
    const int64_t cost = (int64_t)parts_of(groups, parts) * (parts_of(rows, threads / parts) + UNPACKING_ROWS);
    if (cost < least) least = cost, across = parts;
  }
  const int down = threads / across, x = thread % across, y = thread / across;
  if (y >= down) return;
  const span own_rows = {share(rows, y, down), share(rows, y + 1, down)};
  const span own_columns = {share(groups, x, across) * GROUP, smaller(share(groups, x + 1, across) * GROUP, columns)};
  const unsigned mode = flush_subnormals();
  multiply(out, terms, count, own_rows, own_columns);
  restore_subnormals(mode);
}

static void sum_of_products(tensor *result, bool backward, int thread, int threads) {
  term terms[MOST_INPUTS / 2];
  int count = 0;
  for (; count < MOST_INPUTS / 2 && result->inputs[2 * count]; count++) {
    const tensor *input = result->inputs[2 * count], *weight = result->inputs[2 * count + 1];
    const operand weights = {weight->data, weight->strides[1], weight->type, backward};
    terms[count] = (term){by_line(input->data, input->shape[0]), weights, input->shape[0]};
  }
  const destination out = {result->data, result->shape[0], 1, false};
  multiply_in_parallel(out, terms, count, result->shape[1], result->shape[0], thread, threads);
}

// Inputs: pairs of an input [inputs, tokens] and a weight [inputs, outputs]. Result: [outputs, tokens].
KERNEL(project) { sum_of_products(result, false, thread, threads); }

// Inputs: pairs of a gradient [outputs, tokens] and a weight [inputs, outputs]. Result: [inputs, tokens].
KERNEL(project_back) { sum_of_products(result, true, thread, threads); }

// Inputs: the result itself [inputs, outputs], an input [inputs, tokens] and a gradient [outputs, tokens].
KERNEL(add_outer_product) {
  const tensor *narrow = result->inputs[2], *wide = result->inputs[1];
  destination out = {result->data, result->shape[0], 1, true};
  // The left side has to be transposed as it is packed, so it should be the smaller: for LoRA, the side of the rank.
  if (narrow->shape[0] > wide->shape[0]) {
    narrow = result->inputs[1], wide = result->inputs[2];
    out.column_step = out.row_step, out.row_step = 1;
  }
  const term product = {by_depth(narrow->data, narrow->shape[0]), by_depth(wide->data, wide->shape[0]), wide->shape[1]};
  multiply_in_parallel(out, &product, 1, narrow->shape[0], wide->shape[0], thread, threads);
}
