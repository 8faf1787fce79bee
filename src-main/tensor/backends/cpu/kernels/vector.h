// Each kernel is written once against these operations, and compiled for each instruction set.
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
  x = lower(splat(88), higher(splat(-88), x));
  const ivec n = nearest_integers(times(x, splat(1.44269504f)));
  const vec whole = to_floats(n);
  // ln 2 comes in two parts, the first short enough for its product to be exact.
  const vec r = times_plus(whole, splat(2.12194440e-4f), times_plus(whole, splat(-0.693359375f), x));
  static const float taylor[] = {1 / 720.f, 1 / 120.f, 1 / 24.f, 1 / 6.f, 1 / 2.f, 1, 1};
  vec series = splat(1 / 5040.f);
  UNROLL for (int i = 0; i < 7; i++) series = times_plus(series, r, splat(taylor[i]));
  return times(series, as_floats(shift_up(add_integers(n, splat_integer(127)), 23)));
}

INLINE vec sigmoid(vec x) { return divide(splat(1), add(splat(1), exponential(subtract(splat(0), x)))); }

// cap · tanh(x / cap), and its slope. A cap of 0 is none.
INLINE vec capped(vec x, float cap, vec *slope) {
  *slope = splat(1);
  if (cap == 0) return x;
  const vec unit = times_plus(sigmoid(times(x, splat(2 / cap))), splat(2), splat(-1));
  *slope = subtract(splat(1), times(unit, unit));
  return times(unit, splat(cap));
}
