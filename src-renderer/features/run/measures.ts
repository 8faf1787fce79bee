/** What the run page works out from a run's steps and held-out scores. */
import type { Measures, RunDetail, Step } from '@contract/run'

const sum = (values: number[]) => values.reduce((total, value) => total + value, 0)

/** Recent steps only, so that it follows a computer that has become busier. Null before the first step. */
export function pace(metrics: Step[], totalSteps: number | null) {
  const recent = metrics.slice(-20)
  const seconds = sum(recent.map((step) => step.seconds))
  if (seconds === 0 || totalSteps === null) return null
  return {
    tokensPerSecond: sum(recent.map((step) => step.tokens)) / seconds,
    secondsLeft: ((totalSteps - recent.at(-1)!.step) * seconds) / recent.length,
  }
}

export interface Series {
  from: 'metrics' | 'evaluations'
  key: 'loss' | keyof Measures
}

/** The steps and then each series, in columns of one length with null where there is no value. */
export function alignedColumns(series: [points: RunDetail[Series['from']], key: Series['key']][]) {
  const known = series.map(([points, key]) => new Map(points.map((point) => [point.step, point[key]])))
  const steps = [...new Set(known.flatMap((values) => [...values.keys()]))].sort((a, b) => a - b)
  return [steps, ...known.map((values) => steps.map((step) => values.get(step) ?? null))] satisfies [
    unknown,
    ...unknown[],
  ]
}

/** Whether training helped. A change of under 1% either way is too small to call. */
export function trend(before: number, after: number): 'better' | 'same' | 'worse' {
  if (Math.abs(after - before) <= 0.01 * before) return 'same'
  return after < before ? 'better' : 'worse'
}
