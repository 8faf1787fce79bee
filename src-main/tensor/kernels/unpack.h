#pragma once

// Quantized values are unpacked in groups of this many.
enum { GROUP = 32 };

// Writes values `first` to `first + count` of a stored row as floats. `first` is a multiple of GROUP, and so is
// `count` unless the row ends there.
void unpack(int type, const void *row, int first, int count, float *out);
