/**
 * Resizes as Pillow, torchvision and llama.cpp do: along rows and then along columns, rounding to bytes after each,
 * with a filter that is stretched when the picture shrinks. sharp cannot enlarge with Lanczos's filter.
 */
import type { Size, View } from '../../tokenization/pictures/layout'
import type { Pixels } from './family'

const sinc = (x: number) => (x === 0 ? 1 : Math.sin(Math.PI * x) / (Math.PI * x))

/** Each filter's radius, and its weight at a distance within that. */
const filters: Record<View['filter'], [radius: number, weigh: (x: number) => number]> = {
  bilinear: [1, (x) => 1 - x],
  bicubic: [2, (x) => (x < 1 ? (1.5 * x - 2.5) * x * x + 1 : ((2.5 - 0.5 * x) * x - 4) * x + 2)],
  lanczos: [3, (x) => sinc(x) * sinc(x / 3)],
}

/**
 * For each new pixel along an axis, the first old pixel that it draws on, and the weights from there on. As in
 * torchvision, the weights are 16-bit integers with as many bits of `fraction` as fit. Pillow and llama.cpp keep more
 * bits, so a few of their values differ by 1.
 */
function tapsOf(from: number, to: number, filter: View['filter']) {
  const [radius, weigh] = filters[filter]
  const stretch = Math.max(1, from / to)
  const exact = Array.from({ length: to }, (_, index) => {
    const centre = (index + 0.5) * (from / to)
    const first = Math.max(0, Math.round(centre - radius * stretch))
    const end = Math.min(from, Math.round(centre + radius * stretch))
    const raw = Array.from({ length: end - first }, (_, tap) =>
      weigh(Math.min(radius, Math.abs(first + tap + 0.5 - centre) / stretch)),
    )
    const total = raw.reduce((sum, weight) => sum + weight)
    return { first, weights: raw.map((weight) => weight / total) }
  })
  const largest = exact.reduce((most, { weights }) => weights.reduce((one, other) => Math.max(one, other), most), 0)
  let fraction = 0
  while (fraction < 22 && Math.round(largest * 2 ** (fraction + 1)) < 2 ** 15) fraction++
  const taps = exact.map(({ first, weights }) => ({
    first,
    weights: Int32Array.from(weights, (weight) => Math.round(weight * 2 ** fraction)),
  }))
  return { taps, fraction, half: 1 << (fraction - 1) }
}

function toWidth(pixels: Pixels, width: number, filter: View['filter']): Pixels {
  const { data, height } = pixels
  const { taps, fraction, half } = tapsOf(pixels.width, width, filter)
  const out = new Uint8ClampedArray(3 * width * height)
  for (let y = 0, to = 0; y < height; y++) {
    for (let x = 0; x < width; x++) {
      const { first, weights } = taps[x]!
      let red = half
      let green = half
      let blue = half
      for (let tap = 0, at = 3 * (y * pixels.width + first); tap < weights.length; tap++, at += 3) {
        red = (red + Math.imul(weights[tap]!, data[at]!)) | 0
        green = (green + Math.imul(weights[tap]!, data[at + 1]!)) | 0
        blue = (blue + Math.imul(weights[tap]!, data[at + 2]!)) | 0
      }
      out[to++] = red >> fraction
      out[to++] = green >> fraction
      out[to++] = blue >> fraction
    }
  }
  return { width, height, data: new Uint8Array(out.buffer) }
}

function toHeight({ data, width, height: before }: Pixels, height: number, filter: View['filter']): Pixels {
  const sums = new Int32Array(3 * width)
  const out = new Uint8ClampedArray(sums.length * height)
  const { taps, fraction, half } = tapsOf(before, height, filter)
  for (const [y, { first, weights }] of taps.entries()) {
    sums.fill(half)
    for (let tap = 0; tap < weights.length; tap++) {
      const [weight, row] = [weights[tap]!, (first + tap) * sums.length]
      for (let at = 0; at < sums.length; at++) sums[at]! += Math.imul(weight, data[row + at]!)
    }
    for (let at = 0; at < sums.length; at++) out[y * sums.length + at] = sums[at]! >> fraction
  }
  return { width, height, data: new Uint8Array(out.buffer) }
}

export function resize(pixels: Pixels, { width, height }: Size, filter: View['filter']): Pixels {
  const across = width === pixels.width ? pixels : toWidth(pixels, width, filter)
  return height === pixels.height ? across : toHeight(across, height, filter)
}

/** Whatever lies outside the picture is black. */
export function crop(pixels: Pixels, { left, top, width, height }: NonNullable<View['crop']>): Pixels {
  const data = new Uint8Array(3 * width * height)
  const [first, end] = [Math.max(0, left), Math.min(pixels.width, left + width)]
  for (let y = Math.max(0, top); y < Math.min(pixels.height, top + height); y++) {
    const row = pixels.data.subarray(3 * (y * pixels.width + first), 3 * (y * pixels.width + end))
    data.set(row, 3 * ((y - top) * width + first - left))
  }
  return { width, height, data }
}
