/** An objective turns the log-probabilities of trained tokens into a loss. It runs on the host, in plain numbers. */
import type { LossScore, Measures } from '../../contract/run'
import type { Policy } from '../policy'
import type { Row } from '../rows'
import type { Reference } from './reference'

export interface LossResult {
  /** Summed, not averaged: the loop divides by the `count` of the whole step. */
  loss: number
  count: number
  /** For each example, the derivative of the loss by each of its log-probabilities: one for all, or one for each. */
  gradients: (number | ArrayLike<number>)[]
  measures?: Measures
}

export type LossFn<Kind = Row> = (row: Kind, logProbabilities: Float32Array[]) => LossResult

/** It serves one file of rows. */
export interface Objective<Kind = Row> {
  reference?: Reference
  /** Works out whatever depends on the step as a whole, so that its rows can then be judged one by one. */
  prepare(rows: readonly Kind[], policy: Policy, signal?: AbortSignal, batchMean?: number): Promise<LossFn<Kind>>
  /** The sum over rows of what `prepare` takes the mean of. Where ranks share a step, it is given that as `batchMean`. */
  batchStatistic?: (rows: readonly Kind[], policy: Policy, signal?: AbortSignal) => Promise<number>
  /** A run whose loss stays above this has diverged. */
  divergenceThreshold(firstLoss: number): number
  /** What is wrong with a score of all its rows that the loss does not show. */
  warning?(score: LossScore): string | undefined
}
