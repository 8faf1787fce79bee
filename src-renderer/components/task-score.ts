/** Names and formats the scores of a task, which all run from 0 to 1. */
import type { Run, Score } from '@contract/run'
import { type Interval, TaskMetricName, taskMetrics, type TaskMetricSpec } from '@contract/task-metrics'

/** A metric's name and meaning. One that is not built in is the user's own module, and goes by its file's name. */
export function describeMetric(name: string): TaskMetricSpec {
  const known = TaskMetricName.safeParse(name).data
  return known ? taskMetrics[known] : { label: name, help: 'The score that your own module gives.' }
}

/** A metric's name as a heading, such as "Macro F1". A name with capitals of its own, such as chrF, keeps them. */
export function metricTitle(name: string): string {
  return describeMetric(name).label.replace(/^\p{Ll}+(?=\s|$)/u, (word) => word[0]!.toUpperCase() + word.slice(1))
}

/** The metric that stands for a score where there is room for only one. Undefined if the task was not scored. */
export const headlineOf = (score: Score | null | undefined) => Object.keys(score?.metrics ?? {})[0]

/** A whole percentage, except that only none is "0%" and only all is "100%". */
export function formatShare(share: number): string {
  if (share > 0 && share < 0.005) return '<1%'
  if (share < 1 && share >= 0.995) return '>99%'
  return `${Math.round(100 * share)}%`
}

/** A run's score in one metric as "3% → 86%", or only the second if it was not scored before training. */
export function formatChange({ before, after }: Pick<Run, 'before' | 'after'>, metric: string): string {
  return [before, after]
    .flatMap((score) => score?.metrics?.[metric] ?? [])
    .map(formatShare)
    .join(' → ')
}

export const formatInterval = ([low, high]: Interval) => `${formatShare(low)} to ${formatShare(high)}`

/** A difference between two shares in percentage points, with its sign. */
export function formatPoints(difference: number): string {
  const size = Math.abs(100 * difference)
  const digits = Number(size.toFixed(size < 1 ? 1 : 0))
  return digits === 0 ? '0' : `${difference < 0 ? '−' : '+'}${digits}`
}
