// The layouts of ggml's most common weight types, and vectorised code that dequantizes each.
#pragma once
#include "unpack.h"
#include "vector.h"

typedef uint16_t half;
typedef struct { half scale; uint8_t low[16]; } block_q4_0;
typedef struct { half scale, minimum; uint8_t low[16]; } block_q4_1;
typedef struct { half scale; uint8_t high[4], low[16]; } block_q5_0;
typedef struct { half scale, minimum; uint8_t high[4], low[16]; } block_q5_1;
typedef struct { half scale; int8_t values[32]; } block_q8_0;
typedef struct { uint8_t factors[16], low[64]; half scale, minimum; } block_q2_k;
typedef struct { uint8_t high[32], low[64], factors[12]; half scale; } block_q3_k;
typedef struct { half scale, minimum; uint8_t factors[12], low[128]; } block_q4_k;
typedef struct { half scale, minimum; uint8_t factors[12], high[32], low[128]; } block_q5_k;
typedef struct { uint8_t low[128], high[64]; int8_t factors[16]; half scale; } block_q6_k;
typedef struct { half scale; uint16_t high_factors; uint8_t low_factors[4], low[128]; } block_iq4_xs;
typedef struct { uint8_t exponent, low[16]; } block_mxfp4;

// The values that a nibble stands for. MXFP4's are twice those of the 4-bit float E2M1, which makes them integers.
static const int8_t iq4_levels[16] = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
static const int8_t mxfp4_levels[16] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

// A block of a K-quant, or of IQ4_XS, holds eight groups.
enum { K_GROUPS = 8 };

INLINE ivec bits_of(ivec source, ivec shift, int width) {
  return and_bits(shift_down(source, shift), splat_integer((1 << width) - 1));
}

// Loads LANES bytes, and extracts from each the field of `width` bits that starts at bit `shift`.
INLINE ivec field(const uint8_t *bytes, int shift, int width) {
  return bits_of(load_bytes(bytes), splat_integer(shift), width);
}

// In 16 bytes, the low nibbles hold a group's first 16 values, and the high nibbles hold the rest.
INLINE ivec nibbles(const uint8_t bytes[16], int at) { return field(bytes + at % 16, at / 16 * 4, 4); }

INLINE ivec above_nibble(ivec low, ivec high) { return add_integers(low, shift_up(high, 4)); }
INLINE vec affine(ivec values, float scale, float offset) {
  return mul_add(to_floats(values), splat(scale), splat(offset));
}

INLINE ivec five_bits(const uint8_t high[4], const uint8_t low[16], int at) {
  uint32_t fifths;
  memcpy(&fifths, high, sizeof fifths);
  return above_nibble(nibbles(low, at), bits_of(splat_integer(fifths >> at), lane_numbers(), 1));
}

// Q4_K and Q5_K give each group a 6-bit scale (`which` is 0) and a 6-bit minimum (`which` is 1). The last four groups
// store their top two bits in the spare bits of the first four.
INLINE float factor(const uint8_t factors[12], int group, int which) {
  if (group < 4) return factors[4 * which + group] & 63;
  return (factors[4 + group] >> 4 * which & 15) | factors[4 * which + group - 4] >> 6 << 4;
}

// Each of the following dequantizes LANES values of a row's group `index`, starting at value `at` within the group.

INLINE vec from_q4_0(const block_q4_0 *row, int index, int at) {
  const float scale = from_half(row[index].scale);
  return affine(nibbles(row[index].low, at), scale, -8 * scale);
}

INLINE vec from_q4_1(const block_q4_1 *row, int index, int at) {
  return affine(nibbles(row[index].low, at), from_half(row[index].scale), from_half(row[index].minimum));
}

INLINE vec from_q5_0(const block_q5_0 *row, int index, int at) {
  const float scale = from_half(row[index].scale);
  return affine(five_bits(row[index].high, row[index].low, at), scale, -16 * scale);
}

INLINE vec from_q5_1(const block_q5_1 *row, int index, int at) {
  const block_q5_1 *block = row + index;
  return affine(five_bits(block->high, block->low, at), from_half(block->scale), from_half(block->minimum));
}

INLINE vec from_q8_0(const block_q8_0 *row, int index, int at) {
  return affine(load_signed_bytes(row[index].values + at), from_half(row[index].scale), 0);
}

INLINE vec from_q2_k(const block_q2_k *row, int index, int at) {
  const block_q2_k *block = row + index / K_GROUPS;
  const int group = index % K_GROUPS, factors = block->factors[2 * group + at / 16];
  return affine(field(block->low + group / 4 * 32 + at, group % 4 * 2, 2), from_half(block->scale) * (factors & 15),
                -from_half(block->minimum) * (factors >> 4));
}

// Each 16 values have a 6-bit factor. Its low four bits are in the first eight bytes, and its top two in the last four.
INLINE vec from_q3_k(const block_q3_k *row, int index, int at) {
  const block_q3_k *block = row + index / K_GROUPS;
  const unsigned group = index % K_GROUPS, part = 2 * group + at / 16;
  const int bottom = block->factors[part % 8] >> part / 8 * 4 & 15;
  const int top = block->factors[8 + part % 4] >> part / 4 * 2 & 3;
  const float scale = from_half(block->scale) * ((bottom | top << 4) - 32);
  const ivec low = field(block->low + group / 4 * 32 + at, group % 4 * 2, 2);
  return affine(add_integers(low, shift_up(field(block->high + at, group, 1), 2)), scale, -4 * scale);
}

INLINE vec from_q4_k(const block_q4_k *row, int index, int at) {
  const block_q4_k *block = row + index / K_GROUPS;
  const int group = index % K_GROUPS;
  return affine(field(block->low + group / 2 * 32 + at, group % 2 * 4, 4),
                from_half(block->scale) * factor(block->factors, group, 0),
                -from_half(block->minimum) * factor(block->factors, group, 1));
}

INLINE vec from_q5_k(const block_q5_k *row, int index, int at) {
  const block_q5_k *block = row + index / K_GROUPS;
  const int group = index % K_GROUPS;
  const ivec low = field(block->low + group / 2 * 32 + at, group % 2 * 4, 4);
  return affine(above_nibble(low, field(block->high + at, group, 1)),
                from_half(block->scale) * factor(block->factors, group, 0),
                -from_half(block->minimum) * factor(block->factors, group, 1));
}

INLINE vec from_q6_k(const block_q6_k *row, int index, int at) {
  const block_q6_k *block = row + index / K_GROUPS;
  const int group = index % K_GROUPS, side = group / 4, quarter = group % 4;
  const ivec low = field(block->low + side * 64 + quarter % 2 * 32 + at, quarter / 2 * 4, 4);
  const ivec high = field(block->high + side * 32 + at, quarter * 2, 2);
  const float scale = from_half(block->scale) * block->factors[2 * group + at / 16];
  return affine(above_nibble(low, high), scale, -32 * scale);
}

// IQ4_NL has the layout of Q4_0.
INLINE vec from_iq4_nl(const block_q4_0 *row, int index, int at) {
  return times(look_up(iq4_levels, nibbles(row[index].low, at)), splat(from_half(row[index].scale)));
}

INLINE vec from_iq4_xs(const block_iq4_xs *row, int index, int at) {
  const block_iq4_xs *block = row + index / K_GROUPS;
  const int group = index % K_GROUPS;
  const int bottom = block->low_factors[group / 2] >> group % 2 * 4 & 15, top = block->high_factors >> 2 * group & 3;
  const float scale = from_half(block->scale) * ((bottom | top << 4) - 32);
  return times(look_up(iq4_levels, nibbles(block->low + 16 * group, at)), splat(scale));
}

// The scale is 2^(exponent − 127), which is the float that has those exponent bits. An exponent of 0 gives zero in
// place of 2^−127, a subnormal number that the products would flush in any case.
INLINE vec from_mxfp4(const block_mxfp4 *row, int index, int at) {
  const vec scale = times(as_floats(splat_integer(row[index].exponent << 23)), splat(0.5f));
  return times(look_up(mxfp4_levels, nibbles(row[index].low, at)), scale);
}

INLINE vec from_f16(const half *row, int index, int at) { return load_halves(row + index * GROUP + at); }

INLINE vec from_bf16(const half *row, int index, int at) {
  return as_floats(shift_up(load_shorts(row + index * GROUP + at), 16));
}
