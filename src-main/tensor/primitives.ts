import type { GateActivation } from './activations'
import type { Tensor } from './tensor'
import type { TokenTree } from './token-tree'

/** `input` has a row for each token. `weight` is [inputs, outputs], of any type that ggml can unpack. */
export interface Term {
  input: Tensor
  weight: Tensor
  /** `weight` is then a stack of matrices, and matrix i takes the rows from `groups[i]` up to `groups[i + 1]`. */
  groups?: Int32Array | undefined
}

export interface OuterProduct extends Omit<Term, 'weight'> {
  gradient: Tensor
}

/** `query` is [head size, heads, tokens]. `key` and `value` may have fewer heads, each serving a run of query heads. */
export interface Attention {
  query: Tensor
  key: Tensor
  value: Tensor
  tree: TokenTree
  scale: number
  /** A query sees only this many tokens of its sequence, itself among them. */
  window?: number | undefined
  /** Scaled scores are bent to stay within ± this. */
  cap?: number | undefined
}

/** The result of attention, which knows what it kept for its own gradient. */
export interface Attended {
  output: Tensor
  back: (gradient: Tensor) => { query: Tensor; key: Tensor; value: Tensor }
}

/** One update. Each correction is 1 / (1 − βᵗ), and the gradient is first multiplied by `scale`. */
export type AdamStep = [
  rate: number,
  beta1: number,
  beta2: number,
  epsilon: number,
  decay: number,
  correction1: number,
  correction2: number,
  scale: number,
]

/** The costly pieces of the operations and their gradients. The portable path and the tuned path each have them all. */
export interface Primitives {
  /** The sum of each input times the transpose of its weight: [outputs, tokens]. All have the same groups. */
  project(terms: readonly Term[]): Tensor
  /** The sum of each input times its weight: [inputs, tokens]. */
  projectBack(terms: readonly Term[]): Tensor
  /** Adds to `into` [inputs, outputs] the sum over tokens of the outer product of `input` and `gradient`. */
  addOuterProduct(into: Tensor, product: OuterProduct): void
  rmsNorm(input: Tensor, weight: Tensor, epsilon: number): Tensor
  rmsNormBack(input: Tensor, weight: Tensor, epsilon: number, gradient: Tensor): Tensor
  /** curve(gate) · up. */
  gate(activation: GateActivation, gate: Tensor, up: Tensor): Tensor
  gateBack(activation: GateActivation, gate: Tensor, up: Tensor, gradient: Tensor): { gate: Tensor; up: Tensor }
  /**
   * From logits [vocabulary, tokens], which it may overwrite: each target's log-probability as [1, tokens], and the
   * gradient of its negative by the logits.
   */
  crossEntropy(logits: Tensor, targets: Int32Array, cap: number | undefined): { output: Tensor; errors: Tensor }
  attention(attention: Attention): Attended
  /** Of each row of a matrix, as [1, rows]. */
  squaredLengths(rows: Tensor): Tensor
  /** Changes a matrix of weights and its moments in place, and may spoil the gradient. */
  adamw(weights: Tensor, gradient: Tensor, moments: [first: Tensor, second: Tensor], step: AdamStep): void
}
