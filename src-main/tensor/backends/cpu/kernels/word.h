// Lets multiply.c compute in either f32 or bf16. A word is the 32 bits that one lane multiplies at a time: one f32, or
// two bf16 values that are adjacent along the depth. Sums are always accumulated in f32. Words have the types `vec` and
// `float` only so that they can be loaded and stored.
#pragma once
#include "vector.h"

#ifdef WHETSTONE_BF16
// MSVC cannot cast between vector types, and needs no cast here, since its bf16 vector type is the integer one.
#if defined(_MSC_VER) && !defined(__clang__)
#define PAIRS_AS(type)
#else
#define PAIRS_AS(type) (type)
#endif

enum { WORD_VALUES = 2 };

// Packs consecutive values into LANES words. Values beyond `count` are zero.
INLINE vec words_along(const float *from, int count) {
  return as_floats(
      PAIRS_AS(ivec) _mm512_cvtne2ps_pbh(load_up_to(from + LANES, count - LANES), load_up_to(from, count)));
}

// Packs WORD_VALUES vectors into one: each lane's word is made from that lane of each vector.
INLINE vec words_across(const vec values[WORD_VALUES]) {
  const ivec lane = lane_numbers();
  const ivec pairs = _mm512_add_epi32(lane, _mm512_slli_epi32(_mm512_add_epi32(lane, _mm512_set1_epi32(LANES)), 16));
  return as_floats(_mm512_permutexvar_epi16(pairs, PAIRS_AS(ivec) _mm512_cvtne2ps_pbh(values[1], values[0])));
}

INLINE vec add_word_products(vec sum, vec a, vec b) {
  return _mm512_dpbf16_ps(sum, PAIRS_AS(__m512bh) as_bits(a), PAIRS_AS(__m512bh) as_bits(b));
}
#else
enum { WORD_VALUES = 1 };
INLINE vec words_along(const float *from, int count) { return load_up_to(from, count); }
INLINE vec words_across(const vec values[WORD_VALUES]) { return values[0]; }
INLINE vec add_word_products(vec sum, vec a, vec b) { return mul_add(a, b, sum); }
#endif
