// The gated delta rule for training, a chunk at a time. The forward pass saves nothing. The backward pass takes one
// head at a time, and first recomputes the state at the end of each of its chunks.
#include "delta-chunk.h"

static float *state_at(const workspace *w, float *states, int index) { return states + index * (w->padded * w->pitch); }

// Computes the errors and writes of a chunk that starts from `state`.
static void find_writes(workspace *w, const chunk *own, int head, const float *state) {
  load_keys(w, own, head);
  load_rows(w, w->errors, w->in.mixed + value_at(&w->in, own->start, head), w->in.width, own->length);
  if (own->parent >= 0) by_state(w, w->errors, w->errors, w->start_key, state);
  solve(w, w->errors, w->writes, plain(w, w->overlaps), 1);
}

static void advance(const workspace *w, float *next, const float *state) {
  into_state(w, next, w->from_start[w->rows - 1], state, w->end_key, w->writes);
}

static void store_rows(const workspace *w, float *out, int64_t step, const float *rows, int length) {
  for (int row = 0; row < length; row++) memcpy(out + row * step, rows + row * w->pitch, w->in.size * sizeof(float));
}

// Inputs: those of delta.h, the chunks, and scratch memory as [pitch, rows, workers].
// Result: the output, as [size, heads, tokens].
KERNEL(delta_rule) {
  const int workers = min_int(threads, (int)result->inputs[4]->shape[2]);
  if (thread >= workers) return;
  const unsigned mode = flush_subnormals();
  workspace w = open_workspace(result, thread);
  const chunk *chunks = result->inputs[3]->data;
  const int64_t step = w.in.heads * w.in.size;
  for (int head = thread; head < w.in.heads; head += workers) {
    for (const chunk *own = chunks; own < chunks + result->inputs[3]->shape[1]; own++) {
      const float *state = own->parent < 0 ? w.zeros : state_at(&w, w.spare, chunks[own->parent].slot);
      find_writes(&w, own, head, state);
      load_queries(&w, own, head);
      by_state(&w, w.output, w.zeros, w.start_query, state);
      mix_tokens(&w, w.output, plain(&w, w.scores), w.writes);
      store_rows(&w, (float *)result->data + own->start * step + head * w.in.size, step, w.output, own->length);
      if (own->has_children) advance(&w, state_at(&w, w.spare, own->slot), state);
    }
  }
  restore_subnormals(mode);
}

// Fills in the gradients of the chunk's matrices, from that of its output and that of its last state, `of_end`.
static void differentiate_products(const workspace *w, const float *state, const float *of_end) {
  by_state(w, w->of_writes, w->zeros, w->end_key, of_end);
  mix_tokens(w, w->of_writes, flipped(w, w->scores), w->output);
  solve(w, w->of_writes, w->of_value, flipped(w, w->overlaps), -1);

  transpose_into(w, w->columns, w->writes, CHUNK);
  token_pairs(w, w->of_scores, w->output, w->columns);
  token_pairs(w, w->of_overlaps, w->of_value, w->columns);
  transpose_into(w, w->columns, state, w->padded);
  by_state(w, w->of_start_query, w->zeros, w->output, w->columns);
  by_state(w, w->of_start_key, w->zeros, w->of_value, w->columns);
  transpose_into(w, w->columns, of_end, w->padded);
  by_state(w, w->of_end_key, w->zeros, w->writes, w->columns);
}

// A token's log decay is in the exponent of every span that covers it: from the chunk's start or an earlier token, to
// the token itself, a later one, or the chunk's end.
static void differentiate_decays(const workspace *w, const float *state, const float *of_end, float out[CHUNK]) {
  const ptrdiff_t pitch = w->pitch;
  // For each earlier token, the gradient of its spans that end at `row` or later. `from_start` is that of the start.
  float spans[CHUNK] = {0}, from_start = 0;
  for (int row = 0; row < w->padded; row++) from_start += dot(state + row * pitch, of_end + row * pitch, w->padded);
  from_start *= w->from_start[w->rows - 1];
  for (int row = 0; row < w->rows; row++) {
    spans[row] = dot(w->of_end_key + row * pitch, w->end_key + row * pitch, w->padded);
  }
  for (int row = w->rows - 1; row >= 0; row--) {
    const ptrdiff_t at = row * pitch;
    from_start += dot(w->of_start_query + at, w->start_query + at, w->padded);
    from_start += dot(w->of_start_key + at, w->start_key + at, w->padded);
    out[row] = from_start;
    for (int k = 0; k < row; k++) {
      spans[k] += w->of_scores[at + k] * w->scores[at + k] + w->of_overlaps[at + k] * w->overlaps[at + k];
      out[row] += spans[k];
    }
  }
}

// Fills in the gradients of the scaled queries and keys. It overwrites those of the scores and overlaps.
static void differentiate_queries_and_keys(const workspace *w) {
  const ptrdiff_t pitch = w->pitch;
  for (int row = 0; row < w->rows; row++) {
    const ptrdiff_t at = row * pitch;
    for (int k = 0; k < CHUNK; k++) w->of_scores[at + k] *= w->decay[at + k];
    // Both factors of an overlap are keys, so its gradient is mirrored above the diagonal.
    for (int k = 0; k < row; k++) w->of_overlaps[k * pitch + row] = w->of_overlaps[at + k] *= -w->decay[at + k];
    w->of_overlaps[at + row] = 0;
    scale_row(w->of_query + at, w->of_start_query + at, w->from_start[row], w->padded);
    scale_row(w->of_key + at, w->of_start_key + at, -w->from_start[row], w->padded);
    add_row(w->of_key + at, w->of_end_key + at, w->decay[(w->rows - 1) * pitch + row], w->padded);
  }
  mix_tokens(w, w->of_query, plain(w, w->of_scores), w->key);
  mix_tokens(w, w->of_key, flipped(w, w->of_scores), w->query);
  mix_tokens(w, w->of_key, plain(w, w->of_overlaps), w->key);
}

// The backward pass of `set_length`, which gave `scaled` and `factor`. It adds to `out` unless `is_first`.
static void unscale(float *out, bool is_first, const float *gradient, const float *scaled, int size, float factor,
                    float squared_length) {
  const vec along = splat(-dot(gradient, scaled, size) / squared_length);
  for (int i = 0; i < size; i += LANES) {
    const vec across = mul_add(load(scaled + i), along, load(gradient + i));
    store_up_to(out + i, mul_add(across, splat(factor), is_first ? splat(0) : load_up_to(out + i, size - i)), size - i);
  }
}

static void store_gradients(const workspace *w, const chunk *own, int head, const float of_decays[CHUNK], float *out) {
  const delta_inputs *in = &w->in;
  float *of_log_decay = out + in->width * in->tokens, *of_strength = of_log_decay + in->heads * in->tokens;
  const bool is_first = head < in->key_heads;
  for (int row = 0; row < own->length; row++) {
    const int64_t token = own->start + row, at = row * w->pitch;
    unscale(out + query_at(in, token, head), is_first, w->of_query + at, w->query + at, in->size, w->query_factor[row],
            1.f / in->size);
    unscale(out + key_at(in, token, head), is_first, w->of_key + at, w->key + at, in->size, w->key_factor[row], 1);
    of_log_decay[token * in->heads + head] = of_decays[row];
    of_strength[token * in->heads + head] = dot(w->of_writes + at, w->errors + at, w->padded);
  }
  store_rows(w, out + value_at(in, own->start, head), in->width, w->of_value, own->length);
}

static void differentiate_head(workspace *w, const tensor *result, int head) {
  const chunk *chunks = result->inputs[3]->data;
  const int count = (int)result->inputs[3]->shape[1];
  const int64_t step = w->in.heads * w->in.size;
  const float *of_output = (const float *)result->inputs[5]->data + head * w->in.size;
  // Each token's errors, each chunk's last state, and the gradient of the state in each slot.
  float *errors = w->spare, *states = errors + w->in.tokens * w->pitch, *of_states = state_at(w, states, count);

  for (int index = 0; index < count; index++) {
    const chunk *own = chunks + index;
    const float *state = own->parent < 0 ? w->zeros : state_at(w, states, own->parent);
    find_writes(w, own, head, state);
    store_rows(w, errors + own->start * w->pitch, w->pitch, w->errors, own->length);
    if (own->has_children) advance(w, state_at(w, states, index), state);
  }

  for (int index = count - 1; index >= 0; index--) {
    const chunk *own = chunks + index;
    const float *state = own->parent < 0 ? w->zeros : state_at(w, states, own->parent);
    const float *of_end = own->has_children ? state_at(w, of_states, own->slot) : w->zeros;
    load_keys(w, own, head);
    load_queries(w, own, head);
    load_rows(w, w->output, of_output + own->start * step, step, own->length);
    load_rows(w, w->errors, errors + own->start * w->pitch, w->pitch, own->length);
    for (int row = 0; row < CHUNK; row++) {
      const float strength = row < own->length ? w->strength[row] : 0;
      scale_row(w->writes + row * w->pitch, w->errors + row * w->pitch, strength, w->padded);
    }

    float of_decays[CHUNK];
    differentiate_products(w, state, of_end);
    differentiate_decays(w, state, of_end, of_decays);
    differentiate_queries_and_keys(w);
    store_gradients(w, own, head, of_decays, result->data);
    if (own->parent < 0) continue;

    // A parent's last child comes first here, and shares its slot. Each of the others adds to that gradient.
    const int slot = chunks[own->parent].slot;
    float *of_start = state_at(w, of_states, own->slot);
    into_state(w, of_start, w->from_start[w->rows - 1], of_end, w->start_query, w->output);
    into_state(w, of_start, 1, of_start, w->start_key, w->of_value);
    for (int row = 0; slot != own->slot && row < w->padded; row++) {
      add_row(state_at(w, of_states, slot) + row * w->pitch, of_start + row * w->pitch, 1, w->padded);
    }
  }
}

// Inputs: those of `delta_rule`, and the gradient of its result.
// Result: the gradients of `mixed`, of the log decays and of the strengths, one after another.
KERNEL(delta_rule_backward) {
  const int workers = min_int(threads, (int)result->inputs[4]->shape[2]);
  if (thread >= workers) return;
  const unsigned mode = flush_subnormals();
  workspace w = open_workspace(result, thread);
  // The value heads that share a key head add to its gradient, so one thread takes them in order.
  for (int key_head = thread; key_head < w.in.key_heads; key_head += workers) {
    for (int head = key_head; head < w.in.heads; head += w.in.key_heads) differentiate_head(&w, result, head);
  }
  restore_subnormals(mode);
}
