import { createHash } from 'node:crypto'
import { Random } from '../formats/random'

/**
 * With at least this many rows, one row is held out even if the fraction rounds to zero. A smaller dataset needs every
 * row for training.
 */
const MIN_ROWS_TO_HOLD_OUT = 10

/**
 * A 48-bit hash of a row's tokens or text. A collision is rare, and only puts two different rows on the same side of
 * the split.
 */
export function fingerprint(examples: { tokens: Int32Array | string }[]): number {
  const hash = createHash('sha256')
  for (const { tokens } of examples) hash.update(tokens)
  return hash.digest().readUIntLE(0, 6)
}

export const rowsToHoldOut = (rows: number, fraction: number) =>
  Math.max(Math.round(rows * fraction), fraction > 0 && rows >= MIN_ROWS_TO_HOLD_OUT ? 1 : 0)

/**
 * Takes one fingerprint for each row, and chooses the fingerprints to hold out, so that identical rows fall on the same
 * side of the split. The choice depends on the rows and the seed, and not on the order of the file.
 */
export function chooseHeldOut(fingerprints: number[], fraction: number, seed: number): Set<number> {
  const rows = fingerprints.length
  const wanted = rowsToHoldOut(rows, fraction)
  const chosen = new Set<number>()
  if (wanted === 0) return chosen

  const sorted = Float64Array.from(fingerprints).sort()
  /** The index in `sorted` at which each group of identical rows starts, followed by the total. */
  const starts = [...sorted.keys()].filter((index) => sorted[index] !== sorted[index - 1]).concat(rows)
  const sizeOf = (group: number) => starts[group + 1]! - starts[group]!
  const order = new Random(seed, 'held-out').permutation(starts.length - 1)

  let remaining = Math.min(wanted, rows - 1)
  for (const group of order) {
    if (sizeOf(group) > remaining) continue
    chosen.add(sorted[starts[group]!]!)
    remaining -= sizeOf(group)
  }
  if (chosen.size > 0) return chosen

  // Every group is larger than the number of rows wanted. Take the smallest, unless it is over half of the data.
  const smallest = order.reduce((best, group) => (sizeOf(group) < sizeOf(best) ? group : best))
  return sizeOf(smallest) <= rows / 2 ? chosen.add(sorted[starts[smallest]!]!) : chosen
}
