/** What the run page works out from a run's steps and held-out scores. */
import type { RunDetail, Step } from '@contract/run'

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

/** The steps, the training loss and the held-out loss, in columns of one length with null where there is no value. */
export function lossColumns({ metrics, evaluations }: Pick<RunDetail, 'metrics' | 'evaluations'>) {
  const training = new Map(metrics.map(({ step, loss }) => [step, loss]))
  const heldOut = new Map(evaluations.map(({ step, loss }) => [step, loss]))
  const steps = [...new Set([...training.keys(), ...heldOut.keys()])].sort((a, b) => a - b)
  const column = (losses: Map<number, number | null>) => steps.map((step) => losses.get(step) ?? null)
  return [steps, column(training), column(heldOut)] satisfies [unknown, unknown, unknown]
}

/** Whether training helped. A change of under 1% either way is too small to call. */
export function trend(before: number, after: number): 'better' | 'same' | 'worse' {
  if (Math.abs(after - before) <= 0.01 * before) return 'same'
  return after < before ? 'better' : 'worse'
}
