#pragma once
#include <stddef.h>

// Quantized values are unpacked in groups of this many.
enum { GROUP = 32 };

// Writes values `first` to `first + count` of each of `rows` stored rows as floats, one row after another. `first` is a
// multiple of GROUP, and so is `count` unless the row ends there.
void unpack(int type, const char *row, ptrdiff_t stride, int rows, int first, int count, float *out);
