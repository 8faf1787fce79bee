/** What is learnt of the training frames as they pass. */
import type { Channel, Statistics } from '../../contract/grid'

/** Numbers that are often written for "missing", and that the data then has as its least or its greatest. */
const isMarker = (value: number) =>
  [-99, -999, -9999, -99_999, -32_767, -32_768, 9999, 99_999].includes(Math.trunc(value)) || Math.abs(value) >= 1e19

export class Moments {
  private readonly channels

  constructor(private readonly names: Channel[]) {
    this.channels = names.map(() => ({ count: 0, mean: 0, squares: 0, least: Infinity, most: -Infinity }))
  }

  /** By Welford's method. False when the frame has no value. */
  add(frame: Float32Array): boolean {
    let hasValue = false
    for (let index = 0; index < frame.length; index++) {
      const value = frame[index]!
      if (Number.isNaN(value)) continue
      const channel = this.channels[index % this.channels.length]!
      const distance = value - channel.mean
      channel.mean += distance / ++channel.count
      channel.squares += distance * (value - channel.mean)
      if (value < channel.least) channel.least = value
      if (value > channel.most) channel.most = value
      hasValue = true
    }
    return hasValue
  }

  /** A channel that never varies is scaled by its own size. */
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
    const marker = this.channels.flatMap(({ count, least, most }) => (count > 0 ? [least, most] : [])).find(isMarker)
    return [
      ...named(
        ({ count }) => count === 0,
        (names) => `There is no value of ${names} in the training period.`,
      ),
      ...named(
        ({ least, most }) => least === most,
        (names) => `There is nothing to learn of ${names}: it is constant in the training period.`,
      ),
      ...named(
        ({ least, most }) => least === marker || most === marker,
        (names) =>
          `The value ${Number(marker!.toPrecision(7))} is in ${names}, and is being learnt. If it means missing, set \`fill_value\` to it.`,
      ),
    ]
  }
}

/** The mean of each cell, for each of `count` seasons. */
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
