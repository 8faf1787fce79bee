/** Values that the run page derives from a run's training metrics and held-out scores. */
import type { Evaluation, Measures, RunDetail, Step } from '@contract/run'
import { rankingMetric } from '@contract/scoring-recipe'

const sum = (values: number[]) => values.reduce((total, value) => total + value, 0)

/**
 * Estimates speed and time left from the last 20 steps, so that they track changes in the computer's load. Returns null
 * before the first step.
 */
export function recentSpeed(metrics: Step[], totalSteps: number | null) {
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
  /** One of a point's own measures, or one of its scores on the task. */
  key: 'loss' | keyof Measures | { metric: string }
}

export function valueAt(point: Step | Evaluation, key: Series['key']) {
  if (typeof key === 'string') return point[key]
  return 'metrics' in point ? point.metrics?.[key.metric] : undefined
}

/** The task's metric that a run measured as it trained, to rank its checkpoints. Undefined if it measured none. */
export function trackedMetric({ recipe, evaluations }: RunDetail): string | undefined {
  const metric = rankingMetric(recipe)
  return metric !== undefined && evaluations.some(({ metrics }) => metrics?.[metric] !== undefined) ? metric : undefined
}

/** Aligns series for uPlot: the sorted steps, then one array per series with null at steps that it lacks. */
export function alignedColumns(series: [points: RunDetail[Series['from']], key: Series['key']][]) {
  const known = series.map(([points, key]) => new Map(points.map((point) => [point.step, valueAt(point, key)])))
  const steps = [...new Set(known.flatMap((values) => [...values.keys()]))].sort((a, b) => a - b)
  return [steps, ...known.map((values) => steps.map((step) => values.get(step) ?? null))] satisfies [
    unknown,
    ...unknown[],
  ]
}

/** Compares the loss before and after training. A change of 1% or less counts as no change. */
export function trend(before: number, after: number): 'better' | 'same' | 'worse' {
  if (Math.abs(after - before) <= 0.01 * before) return 'same'
  return after < before ? 'better' : 'worse'
}
