#pragma once
#include "multiply.h"
#include "vector.h"

// One product over at most BLOCK_COLUMNS columns, which lie side by side in `out`. Its left side is stored by line, and
// its right side is quantized. It exists where `vector.h` defines HAS_PAIR_PRODUCTS.
void multiply_in_integers(destination out, const term *product, span rows, span columns);
