import type { Measures } from '../contract/run'

/** Sums over a step's examples, or over held-out ones. */
export interface Tally {
  loss: number
  /** What the loss and its gradient are divided by, such as the number of trained tokens. */
  count: number
  tokens: number
  /** Each has its own count, since not every row has every measure. */
  measures: Partial<Record<keyof Measures, { sum: number; count: number }>>
}

export const emptyTally = (): Tally => ({ loss: 0, count: 0, tokens: 0, measures: {} })

export function addTo(tally: Tally, row: { loss: number; count: number; measures?: Measures }): void {
  tally.loss += row.loss
  tally.count += row.count
  for (const [name, value] of Object.entries(row.measures ?? {})) {
    const total = (tally.measures[name as keyof Measures] ??= { sum: 0, count: 0 })
    total.sum += value
    total.count++
  }
}

export function meansOf({ measures }: Tally): Measures {
  return Object.fromEntries(Object.entries(measures).map(([name, { sum, count }]) => [name, sum / count]))
}

export function sumTallies(tallies: readonly Tally[]): Tally {
  const total = emptyTally()
  for (const tally of tallies) {
    for (const key of ['loss', 'count', 'tokens'] as const) total[key] += tally[key]
    for (const [name, { sum, count }] of Object.entries(tally.measures)) {
      const measure = (total.measures[name as keyof Measures] ??= { sum: 0, count: 0 })
      measure.sum += sum
      measure.count += count
    }
  }
  return total
}
