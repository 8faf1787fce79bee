import type { Measures } from '../contract/run'

/** Running sums of the loss and the metrics, over one step's examples or over the held-out set. */
export interface MetricSums {
  loss: number
  /** What the loss and its gradient are divided by, such as the number of trained tokens. */
  count: number
  tokens: number
  /** Each metric has its own count, since not every row reports every metric. */
  measures: Partial<Record<keyof Measures, { sum: number; count: number }>>
}

export const emptySums = (): MetricSums => ({ loss: 0, count: 0, tokens: 0, measures: {} })

export function addTo(
  sums: MetricSums,
  row: { loss: number; count: number; measures?: Measures; weight?: number },
): void {
  const { weight = 1 } = row
  sums.loss += row.loss
  sums.count += row.count
  for (const [name, value] of Object.entries(row.measures ?? {})) {
    const total = (sums.measures[name as keyof Measures] ??= { sum: 0, count: 0 })
    total.sum += weight * value
    total.count += weight
  }
}

export function meansOf({ measures }: MetricSums): Measures {
  return Object.fromEntries(Object.entries(measures).map(([name, { sum, count }]) => [name, sum / count]))
}

export function mergeSums(parts: readonly MetricSums[]): MetricSums {
  const total = emptySums()
  for (const sums of parts) {
    for (const key of ['loss', 'count', 'tokens'] as const) total[key] += sums[key]
    for (const [name, { sum, count }] of Object.entries(sums.measures)) {
      const measure = (total.measures[name as keyof Measures] ??= { sum: 0, count: 0 })
      measure.sum += sum
      measure.count += count
    }
  }
  return total
}
