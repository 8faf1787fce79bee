/** An objective turns the log-probabilities of trained tokens into a loss. It runs on the host, in plain numbers. */

export interface Judgement {
  /** Summed, not averaged: the loop divides by the `count` of the whole step. */
  loss: number
  count: number
  /** The derivative of the loss by each log-probability. */
  slopes: Float32Array
}

export type Objective = (logProbabilities: Float32Array) => Judgement

export const crossEntropy: Objective = (logProbabilities) => ({
  loss: logProbabilities.reduce((total, value) => total - value, 0),
  count: logProbabilities.length,
  slopes: new Float32Array(logProbabilities.length).fill(-1),
})
