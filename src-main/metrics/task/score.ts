/** From a model's replies to its scores, their intervals, and its lead over another model. */
import type { Message } from '../../contract/dataset'
import type { Difference, MetricValues, TaskScores } from '../../contract/task-metrics'
import { bootstrap } from './bootstrap'
import type { AnsweredRow, Measurement, TaskRules } from './metric'
import { type BuiltInMetricName, builtInMetrics } from './registry'

/** Several metrics' findings on the same rows, by name. A judge's or a module's marks join them by `meanOfRows`. */
export type Measurements = Record<string, Measurement>

export function measure(
  names: readonly BuiltInMetricName[],
  rows: readonly AnsweredRow[],
  task: TaskRules = {},
): Measurements {
  return Object.fromEntries(names.map((name) => [name, builtInMetrics[name].measure(rows, task)]))
}

/** How many answers no reply could match under this metric, such as those that are not JSON under `json_exact`. */
export function unreadableAnswers(name: BuiltInMetricName, answers: readonly Message[]): number {
  return answers.filter((answer) => builtInMetrics[name].reads?.(answer) === false).length
}

/** With no rows there is no score, so such a metric is left out. */
const withRows = (measurements: Measurements) => Object.entries(measurements).filter(([, { rows }]) => rows > 0)

/** One row's own value of each metric that has one. */
export function rowScores(measurements: Measurements, row: number): MetricValues {
  return Object.fromEntries(
    withRows(measurements).flatMap(([name, { values }]) => (values ? [[name, values[row]!]] : [])),
  )
}

/** Each metric's score, with its 95% interval. */
export function taskScores(measurements: Measurements, seed = 0): TaskScores {
  const estimates = withRows(measurements).map(
    ([name, each]) => [name, bootstrap((counts) => each.scoreOf(counts), each.rows, [0, 1], seed)] as const,
  )
  return {
    metrics: Object.fromEntries(estimates.map(([name, { value }]) => [name, value])),
    intervals: Object.fromEntries(estimates.map(([name, { interval }]) => [name, interval])),
  }
}

/**
 * How far `model` is ahead of `rival` on each metric that both have. They must have answered the same rows in the same
 * order: each resample scores both, so that the luck of which rows were drawn cancels out.
 */
export function differences(model: Measurements, rival: Measurements, seed = 0): Record<string, Difference> {
  return Object.fromEntries(
    withRows(model).flatMap(([name, one]) => {
      if (!Object.hasOwn(rival, name)) return []
      const other = rival[name]!
      if (other.rows !== one.rows) throw new RangeError(`${name} cannot pair ${one.rows} rows with ${other.rows}.`)
      return [[name, bootstrap((counts) => one.scoreOf(counts) - other.scoreOf(counts), one.rows, [-1, 1], seed)]]
    }),
  )
}
