#pragma once
#include "multiply.h"
#include "vector.h"

// Computes one product over at most BLOCK_COLUMNS columns, which must be contiguous in `out`. The left operand must be
// stored by line, and the right one is quantized. Defined only where `vector.h` defines HAS_PAIR_PRODUCTS.
void multiply_in_integers(destination out, const term *product, span rows, span columns);
