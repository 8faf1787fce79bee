// How bytes.c scales and sums a run with VNNI. The sums have 32 bits and cannot overflow, so a run's largest value
// alone sets its scale. Rounding changes a product by about 0.9% of its size.
#pragma once
#include "unpack.h"
#include "vector.h"

enum { RUN = 128, OFFSET = 128 };
// A run of zeros gets its scale from this, so that nothing is divided by zero.
#define MIN_MAGNITUDE 1e-30f

// Magnitudes are compared as integers, among which a NaN is the largest. So it reaches the scale, and the result.
INLINE ivec larger(ivec largest, vec values) {
  return V(max_epi32)(largest, and_bits(as_bits(values), splat_integer(INT32_MAX)));
}

#ifdef __AVX512F__
INLINE int32_t largest_lane(ivec values) { return _mm512_reduce_max_epi32(values); }
INLINE int32_t negated_total(ivec sums) { return -_mm512_reduce_add_epi32(sums); }
#else
INLINE int32_t largest_lane(ivec values) {
  __m128i four = _mm_max_epi32(_mm256_castsi256_si128(values), _mm256_extracti128_si256(values, 1));
  four = _mm_max_epi32(four, _mm_shuffle_epi32(four, 0x4e));
  return _mm_cvtsi128_si32(_mm_max_epi32(four, _mm_shuffle_epi32(four, 0xb1)));
}
// A run's sums are under 2^24, so floats hold them exactly.
INLINE int32_t negated_total(ivec sums) { return -(int32_t)sum_lanes(to_floats(sums)); }
#endif

INLINE float scale_along(const float *run, bool is_weights) {
  ivec largest = as_bits(splat(MIN_MAGNITUDE));
  UNROLL for (int at = 0; at < RUN; at += LANES) largest = larger(largest, load(run + at));
  const int32_t bits = largest_lane(largest);
  float magnitude;
  memcpy(&magnitude, &bits, sizeof bits);
  return magnitude * (1.f / INT8_MAX);
}

INLINE vec scales_across(const float *values) {
  ivec largest = as_bits(splat(MIN_MAGNITUDE));
  UNROLL for (int at = 0; at < RUN; at++) largest = larger(largest, load(values + at * GROUP));
  return times(as_floats(largest), splat(1.f / INT8_MAX));
}

INLINE ivec add_byte_products(ivec sums, vec weights, vec inputs) { return VNNI(dpbusd, sums, weights, inputs); }
INLINE vec value_of_sums(ivec sums) { return to_floats(sums); }
