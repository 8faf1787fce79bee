export interface Range {
  start: number
  length: number
}

/** Splits `total` items into as few ranges of at most `maxLength` as possible, with lengths as equal as possible. */
export function evenRanges(total: number, maxLength: number): Range[] {
  const count = Math.ceil(total / maxLength)
  const edge = (index: number) => Math.floor((total * index) / count)
  return Array.from({ length: count }, (_, index) => ({ start: edge(index), length: edge(index + 1) - edge(index) }))
}
