// The one place that knows an instruction set. Each kernel is written once, and compiled for each set.
#pragma once
#include <immintrin.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")

#ifdef __AVX512F__
enum { LANES = 16, REGISTERS = 32 };
typedef __m512 vec;
typedef __m512i ivec;
#define V(name) _mm512_##name

INLINE __mmask16 lanes_below(int count) { return count <= 0 ? 0 : count >= LANES ? 0xffff : (1u << count) - 1; }
INLINE vec load_masked(const float *from, int count) { return _mm512_maskz_loadu_ps(lanes_below(count), from); }
INLINE void store_masked(float *to, vec values, int count) { _mm512_mask_storeu_ps(to, lanes_below(count), values); }
INLINE vec keep_lanes(vec values, int first, int end, vec otherwise) {
  return _mm512_mask_mov_ps(otherwise, lanes_below(end) & ~lanes_below(first), values);
}
INLINE float sum_lanes(vec values) { return _mm512_reduce_add_ps(values); }
INLINE ivec lane_numbers(void) { return _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15); }
INLINE ivec and_bits(ivec a, ivec b) { return _mm512_and_si512(a, b); }
INLINE vec as_floats(ivec bits) { return _mm512_castsi512_ps(bits); }
INLINE __m128i load_bytes(const void *from) { return _mm_loadu_si128(from); }
INLINE __m256i load_halves(const void *from) { return _mm256_loadu_si256(from); }

// Four perfect shuffles of the rows transpose them.
INLINE void transpose(vec rows[LANES]) {
  const ivec low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
  const ivec high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
  UNROLL for (int round = 0; round < 4; round++) {
    vec mixed[LANES];
    UNROLL for (int i = 0; i < 8; i++) {
      mixed[2 * i] = _mm512_permutex2var_ps(rows[i], low, rows[i + 8]);
      mixed[2 * i + 1] = _mm512_permutex2var_ps(rows[i], high, rows[i + 8]);
    }
    UNROLL for (int i = 0; i < LANES; i++) rows[i] = mixed[i];
  }
}
#else
enum { LANES = 8, REGISTERS = 16 };
typedef __m256 vec;
typedef __m256i ivec;
#define V(name) _mm256_##name

INLINE ivec lane_numbers(void) { return _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7); }
INLINE ivec lanes_below(int count) { return _mm256_cmpgt_epi32(_mm256_set1_epi32(count), lane_numbers()); }
INLINE vec load_masked(const float *from, int count) { return _mm256_maskload_ps(from, lanes_below(count)); }
INLINE void store_masked(float *to, vec values, int count) { _mm256_maskstore_ps(to, lanes_below(count), values); }
INLINE vec keep_lanes(vec values, int first, int end, vec otherwise) {
  const ivec kept = _mm256_andnot_si256(lanes_below(first), lanes_below(end));
  return _mm256_blendv_ps(otherwise, values, _mm256_castsi256_ps(kept));
}
INLINE float sum_lanes(vec values) {
  __m128 sum = _mm_add_ps(_mm256_castps256_ps128(values), _mm256_extractf128_ps(values, 1));
  sum = _mm_add_ps(sum, _mm_movehl_ps(sum, sum));
  return _mm_cvtss_f32(_mm_add_ss(sum, _mm_movehdup_ps(sum)));
}
INLINE ivec and_bits(ivec a, ivec b) { return _mm256_and_si256(a, b); }
INLINE vec as_floats(ivec bits) { return _mm256_castsi256_ps(bits); }
INLINE __m128i load_bytes(const void *from) { return _mm_loadl_epi64(from); }
INLINE __m128i load_halves(const void *from) { return _mm_loadu_si128(from); }

// Two perfect shuffles transpose each 4×4 quarter. Then two of the quarters change places.
INLINE void transpose(vec rows[LANES]) {
  UNROLL for (int round = 0; round < 2; round++) {
    UNROLL for (int base = 0; base < LANES; base += 4) {
      const vec a = rows[base], b = rows[base + 1], c = rows[base + 2], d = rows[base + 3];
      rows[base] = _mm256_unpacklo_ps(a, c);
      rows[base + 1] = _mm256_unpackhi_ps(a, c);
      rows[base + 2] = _mm256_unpacklo_ps(b, d);
      rows[base + 3] = _mm256_unpackhi_ps(b, d);
    }
  }
  UNROLL for (int i = 0; i < 4; i++) {
    const vec top = rows[i], bottom = rows[i + 4];
    rows[i] = _mm256_permute2f128_ps(top, bottom, 0x20);
    rows[i + 4] = _mm256_permute2f128_ps(top, bottom, 0x31);
  }
}
#endif

INLINE vec splat(float value) { return V(set1_ps)(value); }
INLINE vec load(const float *from) { return V(loadu_ps)(from); }
INLINE void store(float *to, vec values) { V(storeu_ps)(to, values); }
INLINE vec add(vec a, vec b) { return V(add_ps)(a, b); }
INLINE vec subtract(vec a, vec b) { return V(sub_ps)(a, b); }
INLINE vec times(vec a, vec b) { return V(mul_ps)(a, b); }
INLINE vec times_plus(vec a, vec b, vec c) { return V(fmadd_ps)(a, b, c); }

// These two touch no memory past `count` values, which may be any number. Lanes that are not loaded are zero.
INLINE vec load_up_to(const float *from, int count) { return count >= LANES ? load(from) : load_masked(from, count); }
INLINE void store_up_to(float *to, vec values, int count) {
  if (count >= LANES) store(to, values);
  else store_masked(to, values, count);
}

INLINE float dot(const float *a, const float *b, int count) {
  vec sum = splat(0);
  for (int i = 0; i < count; i += LANES) {
    sum = times_plus(load_up_to(a + i, count - i), load_up_to(b + i, count - i), sum);
  }
  return sum_lanes(sum);
}

// e^x as 2^n · e^r with |r| ≤ ln 2 / 2, within two units in the last place. Zero from −88 down; NaN stays NaN.
INLINE vec exponential(vec x) {
  x = V(min_ps)(splat(88), V(max_ps)(splat(-88), x));
  const ivec n = V(cvtps_epi32)(times(x, splat(1.44269504f)));
  const vec whole = V(cvtepi32_ps)(n);
  // ln 2 comes in two parts, the first short enough for its product to be exact.
  const vec r = times_plus(whole, splat(2.12194440e-4f), times_plus(whole, splat(-0.693359375f), x));
  static const float taylor[] = {1 / 720.f, 1 / 120.f, 1 / 24.f, 1 / 6.f, 1 / 2.f, 1, 1};
  vec series = splat(1 / 5040.f);
  UNROLL for (int i = 0; i < 7; i++) series = times_plus(series, r, splat(taylor[i]));
  return times(series, as_floats(V(slli_epi32)(V(add_epi32)(n, V(set1_epi32)(127)), 23)));
}

// Arithmetic on a subnormal number takes a hundred times as long, and softmax makes many. Returns the mode to restore.
INLINE unsigned flush_subnormals(void) {
  const unsigned before = _mm_getcsr();
  _mm_setcsr(before | 0x8040);
  return before;
}
INLINE void restore_subnormals(unsigned before) { _mm_setcsr(before); }
