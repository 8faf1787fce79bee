/** Statistics that are accumulated while the training frames are copied: moments of each channel, and climatology. */
import type { Channel, Statistics } from '../../contract/grid'

/** Whether a channel's minimum or maximum looks like an undeclared fill value, such as -9999. */
const looksLikeFill = (value: number) =>
  [-99, -999, -9999, -99_999, -32_767, -32_768, 9999, 99_999].includes(Math.trunc(value)) || Math.abs(value) >= 1e19

export class Moments {
  private readonly channels

  constructor(private readonly names: Channel[]) {
    this.channels = names.map(() => ({ count: 0, mean: 0, squares: 0, min: Infinity, max: -Infinity }))
  }

  /** Updates the means and variances by Welford's method. Returns false if every value in the frame is missing. */
  add(frame: Float32Array): boolean {
    let hasValue = false
    for (let index = 0; index < frame.length; index++) {
      const value = frame[index]!
      if (Number.isNaN(value)) continue
      const channel = this.channels[index % this.channels.length]!
      const distance = value - channel.mean
      channel.mean += distance / ++channel.count
      channel.squares += distance * (value - channel.mean)
      if (value < channel.min) channel.min = value
      if (value > channel.max) channel.max = value
      hasValue = true
    }
    return hasValue
  }

  /** Returns each channel's mean and standard deviation. A constant channel uses its magnitude as the deviation. */
  statistics(): Statistics {
    return {
      mean: this.channels.map(({ mean }) => mean),
      deviation: this.channels.map(({ count, mean, squares }) => Math.sqrt(squares / count) || Math.abs(mean) || 1),
    }
  }

  warnings(): string[] {
    const named = (holds: (channel: Moments['channels'][number]) => boolean, say: (names: string) => string) => {
      const found = this.names.filter((_, index) => holds(this.channels[index]!)).map(({ name }) => `"${name}"`)
      return found.length === 0
        ? []
        : [say(found.slice(0, 5).join(', ') + (found.length > 5 ? ` and ${found.length - 5} more` : ''))]
    }
    const marker = this.channels.flatMap(({ count, min, max }) => (count > 0 ? [min, max] : [])).find(looksLikeFill)
    return [
      ...named(
        ({ count }) => count === 0,
        (names) => `There is no value of ${names} in the training period.`,
      ),
      ...named(
        ({ min, max }) => min === max,
        (names) => `There is nothing to learn of ${names}: it is constant in the training period.`,
      ),
      ...named(
        ({ min, max }) => min === marker || max === marker,
        (names) =>
          `The value ${Number(marker!.toPrecision(7))} is in ${names}, and is being learnt. If it means missing, set \`fill_value\` to it.`,
      ),
    ]
  }
}

/** The mean of each cell over time, for each of `count` seasons: 12 for monthly means, or 1 for an overall mean. */
export class Climatology {
  private readonly seasons

  constructor(count: number, size: number) {
    this.seasons = Array.from({ length: count }, () => ({
      sums: new Float64Array(size),
      counts: new Uint32Array(size),
    }))
  }

  add(frame: Float32Array, month: number | undefined): void {
    const { sums, counts } = this.seasons[this.seasons.length > 1 ? month! : 0]!
    for (let index = 0; index < frame.length; index++) {
      if (Number.isNaN(frame[index])) continue
      sums[index]! += frame[index]!
      counts[index]!++
    }
  }

  frames(): Float32Array[] {
    return this.seasons.map(({ sums, counts }) =>
      new Float32Array(sums.length).map((_, index) => sums[index]! / counts[index]!),
    )
  }
}
