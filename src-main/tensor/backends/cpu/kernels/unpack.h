#pragma once
#include <stddef.h>

// Quantized values are unpacked in groups of this many.
enum { GROUP = 32 };

// Dequantizes `count` values, from value `first` on, of each of `rows` stored rows that are `stride` bytes apart. The
// rows are written to `out` one after another. `first` must be a multiple of GROUP, and so must `count` unless it
// reaches the end of the row.
void unpack(int type, const char *row, ptrdiff_t stride, int rows, int first, int count, float *out);
