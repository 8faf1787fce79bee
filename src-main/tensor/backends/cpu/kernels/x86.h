// The vector operations on AVX2 and AVX-512.
#pragma once
#include <immintrin.h>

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
INLINE ivec as_bits(vec values) { return _mm512_castps_si512(values); }
INLINE ivec even_and_odd(ivec even, ivec odd) { return _mm512_mask_blend_epi16(0xaaaaaaaa, even, odd); }
INLINE __m128i narrow_bytes(const void *from) { return _mm_loadu_si128(from); }
INLINE __m256i narrow_halves(const void *from) { return _mm256_loadu_si256(from); }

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
INLINE ivec as_bits(vec values) { return _mm256_castps_si256(values); }
INLINE ivec even_and_odd(ivec even, ivec odd) { return _mm256_blend_epi16(even, odd, 0xaa); }
INLINE __m128i narrow_bytes(const void *from) { return _mm_loadl_epi64(from); }
INLINE __m128i narrow_halves(const void *from) { return _mm_loadu_si128(from); }

// Two perfect shuffles transpose each 4×4 quarter. Then the two off-diagonal quarters are swapped.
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
INLINE vec mul_add(vec a, vec b, vec c) { return V(fmadd_ps)(a, b, c); }
INLINE vec divide(vec a, vec b) { return V(div_ps)(a, b); }
INLINE vec square_root(vec a) { return V(sqrt_ps)(a); }
// These two return `b` if either operand is NaN, so pass a value that may be NaN as `b`.
INLINE vec vec_min(vec a, vec b) { return V(min_ps)(a, b); }
INLINE vec vec_max(vec a, vec b) { return V(max_ps)(a, b); }
INLINE vec copy_sign(vec size, vec sign) {
  return V(or_ps)(V(andnot_ps)(splat(-0.0f), size), V(and_ps)(splat(-0.0f), sign));
}

INLINE ivec splat_integer(int value) { return V(set1_epi32)(value); }
INLINE ivec add_integers(ivec a, ivec b) { return V(add_epi32)(a, b); }
INLINE ivec shift_up(ivec bits, int by) { return V(slli_epi32)(bits, by); }
INLINE ivec shift_down(ivec bits, ivec by) { return V(srlv_epi32)(bits, by); }
INLINE vec to_floats(ivec values) { return V(cvtepi32_ps)(values); }
INLINE ivec nearest_integers(vec values) { return V(cvtps_epi32)(values); }

// Each of these loads LANES narrow values, and widens them to 32 bits.
INLINE ivec load_bytes(const void *from) { return V(cvtepu8_epi32)(narrow_bytes(from)); }
INLINE ivec load_signed_bytes(const void *from) { return V(cvtepi8_epi32)(narrow_bytes(from)); }
INLINE ivec load_shorts(const void *from) { return V(cvtepu16_epi32)(narrow_halves(from)); }
INLINE vec load_halves(const void *from) { return V(cvtph_ps)(narrow_halves(from)); }
INLINE float from_half(uint16_t bits) { return _mm_cvtss_f32(_mm_cvtph_ps(_mm_cvtsi32_si128(bits))); }

// Returns the table's entry for each index, which must be below 16.
INLINE vec look_up(const int8_t table[16], ivec indices) {
#ifdef __AVX512F__
  return _mm512_permutexvar_ps(indices, to_floats(load_signed_bytes(table)));
#else
  const ivec entries = _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(narrow_halves(table)), indices);
  return to_floats(_mm256_srai_epi32(shift_up(entries, 24), 24));
#endif
}

// Returns `sum` after one of VNNI's dot products. Given the intrinsics, GCC copies the sums between registers at every
// step and spills some, so it gets assembly. Without AVX-512, the instruction must have the older encoding.
#if defined(__GNUC__) && defined(__AVX512F__)
#define VNNI(name, sum, a, b) ({ __asm__("vp" #name " %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b)); sum; })
#elif defined(__GNUC__)
#define VNNI(name, sum, a, b) ({ __asm__("%{vex%} vp" #name " %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b)); sum; })
#elif defined(__AVX512F__)
#define VNNI(name, sum, a, b) _mm512_##name##_epi32(sum, as_bits(a), as_bits(b))
#else
#define VNNI(name, sum, a, b) _mm256_##name##_avx_epi32(sum, as_bits(a), as_bits(b))
#endif

#define HAS_PAIR_PRODUCTS
// Packs the low 16 bits of each lane of `low` and of `high` into that lane of the result.
INLINE vec low_halves(vec low, vec high) { return as_floats(even_and_odd(as_bits(low), shift_up(as_bits(high), 16))); }

// Treats each lane of `a` and `b` as two 16-bit integers, and adds their dot product to that lane of `sum`.
INLINE ivec add_pair_products(ivec sum, vec a, vec b) {
#if defined(WHETSTONE_VNNI)
  return VNNI(dpwssd, sum, a, b);
#elif defined(__GNUC__)
  // This is assembly because, given intrinsics, the compiler reassociates the sums and runs out of registers.
  ivec products;
  __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+v"(sum), "=&v"(products) : "v"(a), "v"(b));
  return sum;
#else
  return add_integers(sum, V(madd_epi16)(as_bits(a), as_bits(b)));
#endif
}

// Flushes subnormal numbers to zero on this thread, and returns the mode to restore. Arithmetic on a subnormal takes a
// hundred times as long, and softmax produces many.
INLINE unsigned flush_subnormals(void) {
  const unsigned before = _mm_getcsr();
  _mm_setcsr(before | 0x8040);
  return before;
}
INLINE void restore_subnormals(unsigned before) { _mm_setcsr(before); }
