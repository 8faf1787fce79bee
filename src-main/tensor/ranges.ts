export interface Range {
  start: number
  length: number
}

/** Cuts `total` into the fewest ranges of at most `most`, as even as they can be. */
export function evenRanges(total: number, most: number): Range[] {
  const count = Math.ceil(total / most)
  const edge = (index: number) => Math.floor((total * index) / count)
  return Array.from({ length: count }, (_, index) => ({ start: edge(index), length: edge(index + 1) - edge(index) }))
}
