/** 95% intervals, by a percentile bootstrap over rows that is centred on the sample's own value. */
import type { Interval } from '../../contract/task-metrics'
import { Random } from '../../formats/random'

const RESAMPLES = 1000
/** The share of resamples that lie beyond each end of an interval. */
const TAIL = 0.025

/** A number that is computed from a sample, which holds row `i` `counts[i]` times. */
export type Statistic = (counts: Uint32Array) => number

export interface Estimate {
  value: number
  interval: Interval
}

/**
 * Estimates a statistic of `rows` rows, whose values lie in `range`. The resamples depend only on the seed and the
 * number of rows.
 *
 * Resampling cannot draw a kind of row that the sample missed, so 20 right rows out of 20 would give 100% to 100%. The
 * interval is therefore at least wide enough to allow for the largest share of rows that a sample of this size misses
 * one time in 40, were those rows all at either end of the range. When every row is right or every row is wrong, that
 * is the exact Clopper-Pearson interval. With a few misses or more, the bootstrap's own interval is wider.
 */
export function bootstrap(statistic: Statistic, rows: number, [least, most]: Interval, seed: number): Estimate {
  const random = new Random(seed, 'bootstrap')
  const counts = new Uint32Array(rows).fill(1)
  const value = statistic(counts)
  const resampled = Float64Array.from({ length: RESAMPLES }, () => {
    counts.fill(0)
    for (let draw = 0; draw < rows; draw++) counts[Math.floor(random.next() * rows)]!++
    return statistic(counts)
  }).sort()
  // Resamples lose rows of rare labels, which lowers their macro F1. They give the spread, and not the centre.
  const bias = resampled.reduce((sum, each) => sum + (each - value), 0) / RESAMPLES
  const beyond = Math.floor(TAIL * RESAMPLES)
  const [low, high] = [resampled[beyond]! - bias, resampled[RESAMPLES - 1 - beyond]! - bias]
  const unseen = 1 - TAIL ** (1 / rows)
  return {
    value,
    interval: [
      Math.max(least, Math.min(low, value - unseen * (value - least))),
      Math.min(most, Math.max(high, value + unseen * (most - value))),
    ],
  }
}
