// The short causal depthwise convolution over a token tree, fused with what surrounds it.
//
// Inputs of both kernels: the rows, the weight as [channels, taps], and each token's parent, which is −1 for a root.
// The last tap multiplies the token itself, the one before it the token's parent, and so on.
//
// The argument says whether the convolution is gated. If so, a row is three parts of `channels` values, and the result
// is second · convolution(first · third). If not, the result is SiLU(convolution(row)).
#include "ggml.h"
#include "vector.h"

enum { MAX_TAPS = 16 };
// How many channels the backward pass takes at a time.
enum { BLOCK = 512 };

// A token and its nearest ancestors, nearest first: where each one's row starts, and where its tap does.
typedef struct {
  int count;
  int64_t rows[MAX_TAPS], taps[MAX_TAPS];
} lineage;

INLINE void find_lineage(lineage *found, const tensor *result, int token) {
  const int64_t width = result->inputs[0]->shape[0], channels = result->inputs[1]->shape[0];
  const int32_t *parents = result->inputs[2]->data;
  found->count = 0;
  for (int tap = result->inputs[1]->shape[1] - 1; tap >= 0 && token >= 0; tap--, token = parents[token]) {
    found->rows[found->count] = token * width;
    found->taps[found->count++] = tap * channels;
  }
}

INLINE vec operand(const float *row, const bool gated, int channels, int left) {
  return gated ? times(load_up_to(row, left), load_up_to(row + 2 * channels, left)) : load_up_to(row, left);
}

// `input` and `weight` point at the first of the `left` channels that remain.
INLINE vec convolved(const lineage *of, const float *input, const float *weight, const bool gated, int channels,
                     int left) {
  vec sum = splat(0);
  for (int back = 0; back < of->count; back++) {
    const vec tap = load_up_to(weight + of->taps[back], left);
    sum = mul_add(operand(input + of->rows[back], gated, channels, left), tap, sum);
  }
  return sum;
}

INLINE void add_product(float *to, vec one, vec other, int left) {
  store_up_to(to, mul_add(one, other, load_up_to(to, left)), left);
}

INLINE void forward(tensor *result, const bool gated, int thread, int threads) {
  const int channels = result->shape[0], tokens = result->shape[1];
  const float *input = result->inputs[0]->data, *weight = result->inputs[1]->data;
  for (int token = split_point(tokens, thread, threads); token < split_point(tokens, thread + 1, threads); token++) {
    lineage line;
    find_lineage(&line, result, token);
    float *out = (float *)result->data + (int64_t)token * channels;
    for (int i = 0, left = channels; left > 0; i += LANES, left -= LANES) {
      const vec sum = convolved(&line, input + i, weight + i, gated, channels, left);
      const vec factor = gated ? load_up_to(input + line.rows[0] + channels + i, left) : sigmoid(sum);
      store_up_to(out + i, times(sum, factor), left);
    }
  }
}

// One token's part of the gradients, for `count` channels from `first`. Each tap gets a loop of its own, because rows
// are usually a multiple of 4 KB apart, and those of all the taps together would overflow one set of the cache.
INLINE void backward_block(tensor *result, const bool gated, const lineage *line, int token, int first, int count) {
  const int channels = result->inputs[1]->shape[0];
  const float *input = (const float *)result->inputs[0]->data + first;
  const float *weight = (const float *)result->inputs[1]->data + first;
  const float *gradients = (const float *)result->inputs[3]->data + (int64_t)token * channels + first;
  float *to_input = (float *)result->data + first;
  float *to_weight = to_input + result->inputs[0]->shape[0] * result->inputs[0]->shape[1];
  float of_sum[BLOCK];
  for (int i = 0, left = count; left > 0; i += LANES, left -= LANES) {
    const int64_t own = line->rows[0] + i;
    const vec sum = convolved(line, input + i, weight + i, gated, channels, left);
    const vec gradient = load_up_to(gradients + i, left);
    if (gated) {
      store_up_to(to_input + own + channels, times(gradient, sum), left);
      store(of_sum + i, times(gradient, load_up_to(input + own + channels, left)));
    } else {
      const vec logistic = sigmoid(sum);
      store(of_sum + i, times(gradient, mul_add(times(sum, logistic), subtract(splat(1), logistic), logistic)));
    }
  }
  memset(to_input + line->rows[0], 0, count * sizeof(float));
  if (gated) memset(to_input + line->rows[0] + 2 * channels, 0, count * sizeof(float));
  for (int back = 0; back < line->count; back++) {
    const int64_t row = line->rows[back], tap = line->taps[back];
    for (int i = 0, left = count; left > 0; i += LANES, left -= LANES) {
      const int64_t at = row + i, third = at + 2 * channels;
      const vec gradient = load(of_sum + i), through = times(gradient, load_up_to(weight + tap + i, left));
      add_product(to_weight + tap + i, gradient, operand(input + at, gated, channels, left), left);
      add_product(to_input + at, through, gated ? load_up_to(input + third, left) : splat(1), left);
      if (gated) add_product(to_input + third, through, load_up_to(input + at, left), left);
    }
  }
}

// A token adds to the gradients of its ancestors and of the weight, so the threads divide the channels and not the
// tokens. An ancestor comes before its descendants, so its row has been cleared by the time that they add to it.
INLINE void backward(tensor *result, const bool gated, int thread, int threads) {
  const int channels = result->inputs[1]->shape[0], taps = result->inputs[1]->shape[1];
  const int64_t width = result->inputs[0]->shape[0], tokens = result->inputs[0]->shape[1];
  float *to_weight = (float *)result->data + width * tokens;
  const int vectors = ceil_div(channels, LANES), first = LANES * split_point(vectors, thread, threads);
  const int count = min_int(channels, LANES * split_point(vectors, thread + 1, threads)) - first;
  if (count <= 0) return;

  for (int tap = 0; tap < taps; tap++) memset(to_weight + tap * channels + first, 0, count * sizeof(float));
  for (int token = 0; token < tokens; token++) {
    lineage line;
    find_lineage(&line, result, token);
    for (int done = 0; done < count; done += BLOCK) {
      backward_block(result, gated, &line, token, first + done, min_int(BLOCK, count - done));
    }
  }
}

// Result: [channels, tokens].
KERNEL(convolve) {
  const unsigned mode = flush_subnormals();
  if (result->arguments[0]) forward(result, true, thread, threads);
  else forward(result, false, thread, threads);
  restore_subnormals(mode);
}

// A fourth input is the gradient of `convolve`'s result. Result: the gradient of the rows, then that of the weight.
KERNEL(convolve_backward) {
  const unsigned mode = flush_subnormals();
  if (result->arguments[0]) backward(result, true, thread, threads);
  else backward(result, false, thread, threads);
  restore_subnormals(mode);
}
