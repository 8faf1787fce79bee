/** Names and formats the scores of a task for a screen. The figures are those of @contract/score-text. */
import type { Run, Score } from '@contract/run'
import { isShare, metricFigure, metricLabel } from '@contract/score-text'
import { type Interval, SIMILAR_LENGTH, TaskMetricName, taskMetrics, type TaskScores } from '@contract/task-metrics'

/** What a metric measures. One that is not built in is the user's own module. */
export function metricHelp(name: string): string {
  if (name === SIMILAR_LENGTH.name) return SIMILAR_LENGTH.help
  const builtIn = TaskMetricName.safeParse(name).data
  return builtIn ? taskMetrics[builtIn].help : 'The score that your own module gives.'
}

/** A metric's name as a heading, such as "Macro F1". A name with capitals of its own, such as chrF, keeps them. */
export function metricTitle(name: string): string {
  return metricLabel(name).replace(/^\p{Ll}+(?=\s|$)/u, (word) => word[0]!.toUpperCase() + word.slice(1))
}

/** The metric that stands for a score where there is room for only one. Undefined if the task was not scored. */
export const headlineOf = (score: Score | null | undefined) => Object.keys(score?.metrics ?? {})[0]

/** The metric that scores a single row. Macro F1 has no value for one, so the next metric stands in for it. */
export const rowMetricOf = ({ metrics }: TaskScores) => Object.keys(metrics).find((name) => name !== 'macro_f1')

/** Whether a row scores anything from 0 to 1, as under ROUGE-L, and so is not simply right or wrong. */
export function isGraded(scores: TaskScores): boolean {
  const metric = rowMetricOf(scores)
  return metric !== undefined && !isShare(metric)
}

/** A run's score in one metric as "3% → 86%", or only the second if it was not scored before training. */
export function formatChange({ before, after }: Pick<Run, 'before' | 'after'>, metric: string): string {
  const values = [before, after].flatMap((score) => score?.metrics?.[metric] ?? [])
  return values.map((value) => metricFigure(metric, value)).join(' → ')
}

export const formatInterval = (metric: string, interval: Interval) =>
  interval.map((end) => metricFigure(metric, end)).join(' to ')
