#pragma once
#include "multiply.h"
#include "vector.h"

// tensor/backends/cpu/library.ts lists the same builds.
#if defined(WHETSTONE_VNNI) || (defined(__AVX2__) && !defined(__AVX512F__))
#define HAS_BYTE_PRODUCTS
#endif

// Computes one product in 8-bit integers. The columns must be contiguous in `out`, and start at a multiple of GROUP.
// The left operand must be stored by line, and the right one is quantized.
//
// `low_rank` is null, or a second product of at most MAX_RANK f32 values a line, such as an adapter's. It is added
// without rounding, and without another pass over `out`.
enum { MAX_RANK = 64 };
void multiply_in_bytes(destination out, const term *product, const term *low_rank, span rows, span columns);
