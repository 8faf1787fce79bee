// How bytes.c scales and sums a run on AVX2 without VNNI.
//
// vpmaddubsw multiplies twice as many values as the 16-bit instruction, but its sums have only 16 bits, and widening
// each would cost all that was gained. So the sums stay in 16 bits for a whole run.
//
// The first two values of every word go to one 16-bit sum, and the last two to another. The scales bound the L2 norm of
// both those halves of a run, so by the Cauchy-Schwarz inequality each sum ends within 16 bits. It may wrap around on
// the way. Rounding changes a product by about 1.4% of its size.
#pragma once
#include "unpack.h"
#include "vector.h"

// The weights keep to 7 bits, since the instruction would otherwise saturate.
enum { RUN = 64, OFFSET = 64 };

// The bounds on a run's integers. Rounding adds at most √32 / 2 to the norm of a half, and 153 · 214 is under 2^15.
typedef struct {
  float value, norm;
} bounds;
static const bounds WEIGHTS = {63, 150}, INPUTS = {127, 211};
// As in integer.c: smaller squares would underflow.
#define MIN_SQUARED_NORM 1e-30f

INLINE vec magnitude(vec values) { return _mm256_andnot_ps(splat(-0.0f), values); }
INLINE vec other_half(vec values) { return _mm256_permute2f128_ps(values, values, 1); }
INLINE vec other_pair(vec values) { return _mm256_permute_ps(values, 0x4e); }
INLINE vec neighbours(vec values) { return _mm256_permute_ps(values, 0xb1); }

// Takes the squared norms of a run's two halves, and its largest magnitude. A NaN in the run makes the scale NaN.
INLINE vec scale_of(vec first, vec second, vec largest, bounds limit) {
  const vec norm = square_root(add(vec_max(first, second), splat(MIN_SQUARED_NORM)));
  const vec scale = vec_max(times(largest, splat(1 / limit.value)), times(norm, splat(1 / limit.norm)));
  return mul_add(add(first, second), splat(0), scale);
}

INLINE float scale_along(const float *run, bool is_weights) {
  vec squares[2] = {splat(0), splat(0)}, largest = splat(0);
  UNROLL for (int i = 0; i < RUN / LANES; i++) {
    const vec values = load(run + i * LANES);
    squares[i % 2] = mul_add(values, values, squares[i % 2]);
    largest = vec_max(largest, magnitude(values));
  }
  vec halves = add(squares[0], squares[1]);
  halves = add(halves, other_half(halves));
  halves = add(halves, neighbours(halves));
  largest = vec_max(largest, other_half(largest));
  largest = vec_max(largest, other_pair(largest));
  largest = vec_max(largest, neighbours(largest));
  return _mm256_cvtss_f32(scale_of(halves, other_pair(halves), largest, is_weights ? WEIGHTS : INPUTS));
}

INLINE vec scales_across(const float *values) {
  vec squares[4] = {splat(0), splat(0), splat(0), splat(0)}, largest[2] = {splat(0), splat(0)};
  for (int at = 0; at < RUN; at += 4) {
    UNROLL for (int i = 0; i < 4; i++) {
      const vec some = load(values + (at + i) * GROUP);
      squares[i] = mul_add(some, some, squares[i]);
      largest[i % 2] = vec_max(largest[i % 2], magnitude(some));
    }
  }
  return scale_of(add(squares[0], squares[1]), add(squares[2], squares[3]), vec_max(largest[0], largest[1]), WEIGHTS);
}

INLINE ivec add_byte_products(ivec sums, vec weights, vec inputs) {
#ifdef __GNUC__
  // This is assembly because, given intrinsics, the compiler reassociates the sums and runs out of registers.
  ivec products;
  __asm__("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0" : "+v"(sums), "=&v"(products) : "v"(weights), "v"(inputs));
  return sums;
#else
  return _mm256_add_epi16(sums, _mm256_maddubs_epi16(as_bits(weights), as_bits(inputs)));
#endif
}

INLINE int32_t negated_total(ivec sums) {
  sums = _mm256_add_epi16(sums, as_bits(other_half(as_floats(sums))));
  sums = _mm256_add_epi16(sums, as_bits(other_pair(as_floats(sums))));
  sums = _mm256_add_epi16(sums, as_bits(neighbours(as_floats(sums))));
  return _mm_cvtsi128_si32(_mm_sub_epi16(_mm_setzero_si128(), _mm256_castsi256_si128(sums)));
}

INLINE vec value_of_sums(ivec sums) { return to_floats(_mm256_madd_epi16(sums, _mm256_set1_epi16(1))); }
