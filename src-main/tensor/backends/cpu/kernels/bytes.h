#pragma once
#include "multiply.h"
#include "vector.h"

// Only plain AVX2 has 8-bit products so far. The other builds have faster 16-bit ones, from VNNI or bf16.
#if defined(__AVX2__) && !defined(__AVX512F__) && !defined(WHETSTONE_VNNI)
#define HAS_BYTE_PRODUCTS
#endif

// Computes one product in 8-bit integers. The columns must be contiguous in `out`, and start at a multiple of GROUP.
// The left operand must be stored by line, and the right one is quantized.
void multiply_in_bytes(destination out, const term *product, span rows, span columns);
