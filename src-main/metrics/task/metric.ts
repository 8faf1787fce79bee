import type { Message } from '../../contract/dataset'
import type { TaskSpec } from '../../contract/task'

/** A model's reply, beside the right answer. */
export interface AnsweredRow {
  answer: Message
  reply: Message
}

/** What a metric may know of the task. */
export type TaskRules = Pick<TaskSpec, 'schema'>

/** One metric's findings on some rows. The text has been compared already, so scoring a resample is only arithmetic. */
export interface Measurement {
  rows: number
  /** Each row's own score. A metric such as macro F1 has none. */
  values?: readonly number[]
  /** The score of the sample that holds row `i` `counts[i]` times. The counts sum to `rows`. */
  scoreOf(counts: Uint32Array): number
}

export interface TaskMetric {
  measure(rows: readonly AnsweredRow[], task: TaskRules): Measurement
  /** Whether any reply could match this answer. Absent when the metric reads every answer. */
  reads?(answer: Message): boolean
}

/** Measures a metric that is the mean of its rows' scores, as a judge's marks are. */
export function meanOfRows(values: readonly number[]): Measurement {
  const stray = values.find((value) => !(value >= 0 && value <= 1))
  if (stray !== undefined) throw new RangeError(`A row's score must be from 0 to 1, and one is ${stray}.`)
  const packed = Float64Array.from(values)
  return {
    rows: values.length,
    values,
    scoreOf(counts) {
      let sum = 0
      for (let row = 0; row < packed.length; row++) sum += counts[row]! * packed[row]!
      return sum / packed.length
    },
  }
}

/** Makes the `measure` of a metric that scores each row alone. True counts as 1. */
export function byRow(score: (row: AnsweredRow, task: TaskRules) => number | boolean): TaskMetric['measure'] {
  return (rows, task) => meanOfRows(rows.map((row) => Number(score(row, task))))
}
