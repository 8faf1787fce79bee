/** Counting what two lists have in common, which is the ground of every F1 score here. */

export function tally(items: Iterable<string>): Map<string, number> {
  const counts = new Map<string, number>()
  for (const item of items) counts.set(item, (counts.get(item) ?? 0) + 1)
  return counts
}

/** How many items the lists share. An item that repeats is shared as often as both lists hold it. */
export function sharedCount(one: readonly string[], other: readonly string[]): number {
  const unmatched = tally(one)
  let shared = 0
  for (const item of other) {
    const left = unmatched.get(item)
    if (!left) continue
    unmatched.set(item, left - 1)
    shared++
  }
  return shared
}

/** The harmonic mean of precision and recall, when `shared` of the `given` items are among the `expected` ones. */
export function f1(shared: number, expected: number, given: number): number {
  return shared === 0 ? 0 : (2 * shared) / (expected + given)
}
