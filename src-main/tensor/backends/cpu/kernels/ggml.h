// Our own declarations of the ggml structs that the kernels read. The kernels do not link to ggml, so ggml/layout.ts
// checks the tensor's layout at start-up.
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include "compiler.h"

enum {
  F32 = 0, F16 = 1, Q4_0 = 2, Q4_1 = 3, Q5_0 = 6, Q5_1 = 7, Q8_0 = 8,
  Q2_K = 10, Q3_K = 11, Q4_K = 12, Q5_K = 13, Q6_K = 14, IQ4_NL = 20, IQ4_XS = 23, BF16 = 30, MXFP4 = 39,
};
enum { MAX_INPUTS = 10 };

typedef struct tensor {
  int type;
  void *buffer;
  int64_t shape[4];  // The length of a row comes first.
  size_t strides[4]; // In bytes.
  int operation;
  int32_t used_by_ggml[8];
  float arguments[8];
  int32_t flags;
  const struct tensor *inputs[MAX_INPUTS];
  void *view_of;
  size_t view_offset;
  void *data;
} tensor;

typedef struct {
  const char *name;
  int64_t block_values, interleave;
  size_t block_bytes;
  bool quantized;
  void (*to_float)(const void *blocks, float *out, int64_t count);
} type_traits;

// Defines a kernel, which is a ggml custom operation. ggml calls it on all of its threads at once. Every input is
// contiguous. Each value of the result is summed by one thread in a fixed order, so the result does not depend on the
// number of threads.
#define KERNEL(name) EXPORT void whetstone_##name(tensor *result, int thread, int threads, void *unused)

typedef struct {
  int first, end;
} span;

static inline int min_int(int a, int b) { return a < b ? a : b; }
static inline int ceil_div(int total, int part) { return (total + part - 1) / part; }

// Returns the first item of worker `index`, when `total` items are split evenly among `workers`.
static inline int64_t split_point(int64_t total, int index, int workers) { return total * index / workers; }
