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

// With `bounds`, the weights are stacks, and matrix i takes the tokens from bounds[i] up to bounds[i + 1].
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
    multiply_in_parallel(out, terms, count, tokens.end - tokens.first, result->shape[0], thread, threads);
  }
}

// Inputs: pairs of an input [inputs, tokens] and a weight [inputs, outputs], then any bounds. Result: [outputs, tokens].
KERNEL(project) { sum_of_products(result, false, thread, threads); }

// The same, with gradients [outputs, tokens] in the place of the inputs. Result: [inputs, tokens].
KERNEL(project_back) { sum_of_products(result, true, thread, threads); }

// Inputs: the result itself [inputs, outputs], an input [inputs, tokens], a gradient [outputs, tokens], and any bounds.
KERNEL(add_outer_product) {
  const tensor *narrow = result->inputs[2], *wide = result->inputs[1], *bounds = result->inputs[3];
  destination out = {NULL, result->shape[0], 1, true};
  // The left side has to be transposed as it is packed, so it should be the smaller: for LoRA, the side of the rank.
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
    multiply_in_parallel(out, &product, 1, narrow->shape[0], wide->shape[0], thread, threads);
  }
}
