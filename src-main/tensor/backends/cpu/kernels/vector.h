// A portable SIMD layer. Each kernel is written once against these operations, and compiled for each instruction set. A
// `vec` holds LANES floats, and an `ivec` holds LANES 32-bit integers.
#pragma once
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include "compiler.h"
#if defined(__aarch64__) || defined(_M_ARM64)
#include "neon.h"
#else
#include "x86.h"
#endif

// These two functions touch no memory beyond `count` values. `count` may be negative, or more than LANES. Lanes that
// are not loaded are zero.
INLINE vec load_up_to(const float *from, int count) { return count >= LANES ? load(from) : load_masked(from, count); }
INLINE void store_up_to(float *to, vec values, int count) {
  if (count >= LANES) store(to, values);
  else store_masked(to, values, count);
}

INLINE float dot(const float *a, const float *b, int count) {
  vec sum = splat(0);
  for (int i = 0; i < count; i += LANES) {
    sum = mul_add(load_up_to(a + i, count - i), load_up_to(b + i, count - i), sum);
  }
  return sum_lanes(sum);
}

// Computes e^x as 2^n · e^r with |r| ≤ ln 2 / 2, to within 2 ulp. Returns zero for x ≤ −88, and NaN for NaN.
INLINE vec exponential(vec x) {
  x = vec_min(splat(88), vec_max(splat(-88), x));
  const ivec n = nearest_integers(times(x, splat(1.44269504f)));
  const vec whole = to_floats(n);
  // ln 2 is split into two constants, and the larger has so few bits that its product with n is exact.
  const vec r = mul_add(whole, splat(2.12194440e-4f), mul_add(whole, splat(-0.693359375f), x));
  static const float taylor[] = {1 / 720.f, 1 / 120.f, 1 / 24.f, 1 / 6.f, 1 / 2.f, 1, 1};
  vec series = splat(1 / 5040.f);
  UNROLL for (int i = 0; i < 7; i++) series = mul_add(series, r, splat(taylor[i]));
  return times(series, as_floats(shift_up(add_integers(n, splat_integer(127)), 23)));
}

INLINE vec sigmoid(vec x) { return divide(splat(1), add(splat(1), exponential(subtract(splat(0), x)))); }

// Returns cap · tanh(x / cap), and writes its derivative to `derivative`. A cap of 0 returns x unchanged.
INLINE vec soft_cap(vec x, float cap, vec *derivative) {
  *derivative = splat(1);
  if (cap == 0) return x;
  const vec squashed = mul_add(sigmoid(times(x, splat(2 / cap))), splat(2), splat(-1));
  *derivative = subtract(splat(1), times(squashed, squashed));
  return times(squashed, splat(cap));
}

// Returns the normal distribution's CDF Φ(x) to within 1e-7, by formula 26.2.17 of Abramowitz and Stegun. `density`
// receives its density φ(x).
INLINE vec normal_cdf(vec x, vec *density) {
  static const float series[] = {-1.821255978f, 1.781477937f, -0.356563782f, 0.319381530f};
  const vec one = splat(1), half = splat(0.5f);
  const vec t = divide(one, mul_add(copy_sign(x, one), splat(0.2316419f), one));
  vec sum = splat(1.330274429f);
  UNROLL for (int i = 0; i < 4; i++) sum = mul_add(sum, t, splat(series[i]));
  *density = exponential(mul_add(times(x, x), splat(-0.5f), splat(-0.918938533f)));
  return add(half, copy_sign(subtract(half, times(times(sum, t), *density)), x));
}
