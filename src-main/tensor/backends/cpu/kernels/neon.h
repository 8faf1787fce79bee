// The vector operations on 64-bit Arm. NEON multiplies 16-bit integers no faster than floats, so HAS_PAIR_PRODUCTS is
// not defined, and integer.c is not used.
#pragma once
#include <arm_neon.h>

enum { LANES = 4, REGISTERS = 32 };
typedef float32x4_t vec;
typedef int32x4_t ivec;

INLINE vec splat(float value) { return vdupq_n_f32(value); }
INLINE vec load(const float *from) { return vld1q_f32(from); }
INLINE void store(float *to, vec values) { vst1q_f32(to, values); }
INLINE vec add(vec a, vec b) { return vaddq_f32(a, b); }
INLINE vec subtract(vec a, vec b) { return vsubq_f32(a, b); }
INLINE vec times(vec a, vec b) { return vmulq_f32(a, b); }
INLINE vec divide(vec a, vec b) { return vdivq_f32(a, b); }
INLINE vec square_root(vec a) { return vsqrtq_f32(a); }
INLINE vec mul_add(vec a, vec b, vec c) { return vfmaq_f32(c, a, b); }
INLINE vec vec_min(vec a, vec b) { return vminq_f32(a, b); }
INLINE vec vec_max(vec a, vec b) { return vmaxq_f32(a, b); }
INLINE vec copy_sign(vec size, vec sign) { return vbslq_f32(vdupq_n_u32(1u << 31), sign, size); }
INLINE float sum_lanes(vec values) { return vaddvq_f32(values); }

INLINE ivec splat_integer(int value) { return vdupq_n_s32(value); }
INLINE ivec lane_numbers(void) { return vld1q_s32((const int32_t[]){0, 1, 2, 3}); }
INLINE ivec add_integers(ivec a, ivec b) { return vaddq_s32(a, b); }
INLINE ivec and_bits(ivec a, ivec b) { return vandq_s32(a, b); }
INLINE ivec shift_up(ivec bits, int by) { return vshlq_s32(bits, vdupq_n_s32(by)); }
INLINE ivec shift_down(ivec bits, ivec by) {
  return vreinterpretq_s32_u32(vshlq_u32(vreinterpretq_u32_s32(bits), vnegq_s32(by)));
}
INLINE vec as_floats(ivec bits) { return vreinterpretq_f32_s32(bits); }
INLINE vec to_floats(ivec values) { return vcvtq_f32_s32(values); }
INLINE ivec nearest_integers(vec values) { return vcvtnq_s32_f32(values); }

INLINE ivec load_signed_bytes(const void *from) {
  int32_t four;
  memcpy(&four, from, sizeof four);
  return vmovl_s16(vget_low_s16(vmovl_s8(vreinterpret_s8_s32(vdup_n_s32(four)))));
}
INLINE ivec load_bytes(const void *from) { return and_bits(load_signed_bytes(from), splat_integer(255)); }
INLINE ivec load_shorts(const void *from) { return vreinterpretq_s32_u32(vmovl_u16(vld1_u16(from))); }
INLINE vec load_halves(const void *from) { return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from))); }
INLINE float from_half(uint16_t bits) {
  return vgetq_lane_f32(vcvt_f32_f16(vreinterpret_f16_u16(vdup_n_u16(bits))), 0);
}

INLINE vec look_up(const int8_t table[16], ivec indices) {
  const ivec entries = vreinterpretq_s32_s8(vqtbl1q_s8(vld1q_s8(table), vreinterpretq_u8_s32(indices)));
  return to_floats(vshrq_n_s32(shift_up(entries, 24), 24));
}

INLINE vec load_masked(const float *from, int count) {
  float some[LANES] = {0};
  for (int i = 0; i < LANES && i < count; i++) some[i] = from[i];
  return load(some);
}
INLINE void store_masked(float *to, vec values, int count) {
  float all[LANES];
  store(all, values);
  for (int i = 0; i < LANES && i < count; i++) to[i] = all[i];
}
INLINE vec keep_lanes(vec values, int first, int end, vec otherwise) {
  const ivec lanes = lane_numbers();
  return vbslq_f32(vandq_u32(vcgeq_s32(lanes, splat_integer(first)), vcltq_s32(lanes, splat_integer(end))),
                   values, otherwise);
}

// Two perfect shuffles of the rows transpose them.
INLINE void transpose(vec rows[LANES]) {
  UNROLL for (int round = 0; round < 2; round++) {
    const vec a = rows[0], b = rows[1], c = rows[2], d = rows[3];
    rows[0] = vzip1q_f32(a, c), rows[1] = vzip2q_f32(a, c), rows[2] = vzip1q_f32(b, d), rows[3] = vzip2q_f32(b, d);
  }
}

// Subnormal numbers are not slow on Arm, so there is no need to flush them.
INLINE unsigned flush_subnormals(void) { return 0; }
INLINE void restore_subnormals(unsigned before) {}
