/**
 * An objective turns what it reads from a model, usually the log-probabilities of trained tokens, into a loss and its
 * gradient. It runs in JavaScript, outside the tensor graph.
 */
import type { LossScore, Measures } from '../../contract/run'
import type { BatchTotals } from '../loop'
import type { Policy } from '../policy'
import type { Reading } from '../readings'
import type { Row } from '../rows'
import type { ReferenceCache } from './reference'

export interface LossResult {
  /** Summed, not averaged: the loop divides by the `count` of the whole step. */
  loss: number
  count: number
  /**
   * For each example, the gradient of the loss with respect to its readings: either one number that applies to all
   * of them, or one for each.
   */
  gradients: (number | ArrayLike<number>)[]
  measures?: Measures
  /** How much the row counts in the means of its measures. By default, every row counts the same. */
  weight?: number
}

/** Computes one row's loss. `readings` has an array for each example, with what the objective `reads`. */
export type LossFn<RowType = Row> = (row: RowType, readings: Float32Array[]) => LossResult

/** An objective belongs to one file of rows, since it may cache values by row index. */
export interface Objective<RowType = Row> {
  /** By default, the log-probability of each trained token. */
  reads?: Reading
  referenceCache?: ReferenceCache
  /**
   * Set if the forward pass of training may be rounded to 8 bits, as the backward pass always may. A loss that compares
   * log-probabilities with a reference's or a sampler's would take that rounding for a difference.
   */
  toleratesRounding?: boolean
  /** Computes whatever depends on the whole batch, and returns the loss function to call on each of its rows. */
  prepare(
    rows: readonly RowType[],
    policy: Policy,
    signal?: AbortSignal,
    totals?: BatchTotals,
  ): Promise<LossFn<RowType>>
  /**
   * Returns the sums over `rows` that `prepare` needs of the whole batch, such as those of KTO's KL estimate. In a
   * distributed run it is called first, and the sums over all ranks are passed to `prepare` as `totals`.
   */
  batchStatistic?: (rows: readonly RowType[], policy: Policy, signal?: AbortSignal) => Promise<BatchTotals>
  /** A run whose loss stays above this has diverged. */
  divergenceThreshold(firstLoss: number): number
  /** Returns a warning if an evaluation over all the rows shows a problem that the loss hides. */
  warning?(score: LossScore): string | undefined
}
