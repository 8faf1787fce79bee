/** An objective turns the log-probabilities of trained tokens into a loss. It runs on the host, in plain numbers. */
import type { LossScore, Measures } from '../../contract/run'
import type { Policy } from '../policy'
import type { Row } from '../rows'
import type { Reference } from './reference'

export interface Verdict {
  /** Summed, not averaged: the loop divides by the `count` of the whole step. */
  loss: number
  count: number
  /** For each example, the derivative of the loss by each of its log-probabilities: one for all, or one for each. */
  slopes: (number | ArrayLike<number>)[]
  measures?: Measures
}

export type Judge<Kind = Row> = (row: Kind, logProbabilities: Float32Array[]) => Verdict

/** It serves one file of rows. */
export interface Objective<Kind = Row> {
  reference?: Reference
  /** Works out whatever depends on the step as a whole, so that its rows can then be judged one by one. */
  prepare(rows: readonly Kind[], policy: Policy, signal?: AbortSignal, surveyed?: number): Promise<Judge<Kind>>
  /** The sum over rows of what `prepare` takes the mean of. Where ranks share a step, it is given that as `surveyed`. */
  survey?: (rows: readonly Kind[], policy: Policy, signal?: AbortSignal) => Promise<number>
  /** A run whose loss stays above this has diverged. */
  hopeless(firstLoss: number): number
  /** What is wrong with a score of all its rows that the loss does not show. */
  concern?(score: LossScore): string | undefined
}

/** Rounded as a stored reference is, so that an unchanged policy gives a ratio of exactly 1. */
export const total = (values: Float32Array) => Math.fround(values.reduce((sum, value) => sum + value, 0))

export const sigmoid = (x: number) => 1 / (1 + Math.exp(-x))
