import { blockSize, GgmlType } from '../../formats/ggml-types'
import type { Random } from '../../formats/random'

const BLOCK = blockSize(GgmlType.Q8_0)
/** A Q8_0 block stores whole multiples of a step, which is its largest magnitude divided by this. */
const STEPS = 127

/**
 * Adds up to half a Q8_0 step of noise to each value, in place, which turns rounding to the nearest step into
 * stochastic rounding. A quantized base's weights lie on or near the steps, and a fine-tune often moves them by far
 * less than one. Plain rounding would put them all back, while stochastic rounding keeps the change on average.
 */
export function ditherForQ8(values: Float32Array, random: Random): void {
  // A model has billions of weights, and xorshift32 in a local variable is several times faster than `Random`.
  let bits = (random.next() * 2 ** 32) | 1
  for (let start = 0; start < values.length; start += BLOCK) {
    let largest = 0
    for (let at = start; at < start + BLOCK; at++) largest = Math.max(largest, Math.abs(values[at]!))
    const step = largest / STEPS
    for (let at = start; at < start + BLOCK; at++) {
      const value = values[at]!
      // The largest magnitude sets the step, so it must stay as it is.
      if (Math.abs(value) === largest) continue
      bits ^= bits << 13
      bits ^= bits >>> 17
      bits ^= bits << 5
      values[at] = Math.max(-largest, Math.min(largest, value + (bits / 2 ** 32) * step))
    }
  }
}
