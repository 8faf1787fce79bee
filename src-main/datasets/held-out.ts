import { createHash } from 'node:crypto'
import { Random } from '../formats/random'

/** Below this, a share that rounds to no row is taken at its word: each row is needed for training. */
const fewRows = 10

/** Equal for rows with the same tokens. At 48 bits a false match is rare, and only keeps two rows together. */
export function fingerprint(examples: { tokens: Int32Array | string }[]): number {
  const hash = createHash('sha256')
  for (const { tokens } of examples) hash.update(tokens)
  return hash.digest().readUIntLE(0, 6)
}

/**
 * Chooses the fingerprints to hold out, given one for each row, so that identical rows go together. The choice depends
 * on the rows and the seed, and not on the order of the file.
 */
export function chooseHeldOut(fingerprints: number[], fraction: number, seed: number): Set<number> {
  const rows = fingerprints.length
  const wanted = Math.max(Math.round(rows * fraction), fraction > 0 && rows >= fewRows ? 1 : 0)
  const chosen = new Set<number>()
  if (wanted === 0) return chosen

  const sorted = Float64Array.from(fingerprints).sort()
  /** Where each run of identical rows starts in `sorted`; then its end. */
  const starts = [...sorted.keys()].filter((index) => sorted[index] !== sorted[index - 1]).concat(rows)
  const sizeOf = (group: number) => starts[group + 1]! - starts[group]!
  const order = new Random(seed, 'held-out').permutation(starts.length - 1)

  let room = Math.min(wanted, rows - 1)
  for (const group of order) {
    if (sizeOf(group) > room) continue
    chosen.add(sorted[starts[group]!]!)
    room -= sizeOf(group)
  }
  if (chosen.size > 0) return chosen

  // Every row has more copies than were wanted.
  const smallest = order.reduce((best, group) => (sizeOf(group) < sizeOf(best) ? group : best))
  return sizeOf(smallest) <= rows / 2 ? chosen.add(sorted[starts[smallest]!]!) : chosen
}
