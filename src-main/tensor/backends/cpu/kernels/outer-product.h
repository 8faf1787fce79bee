// The gradient of a LoRA factor, one of whose sides is only as wide as the adapter's rank.
#pragma once
#include "ggml.h"

// out[row][column] += Σ down[token][row] · across[token][column]. All three are contiguous.
typedef struct {
  float *out;
  const float *down, *across;
  int rows, columns, tokens;
} outer_product;

// Whether the shorter side is short enough, and both are whole numbers of tiles.
bool is_narrow(const outer_product *product);

// Computes this thread's share of a product that `is_narrow`.
void add_narrow_product(const outer_product *product, int thread, int threads);
