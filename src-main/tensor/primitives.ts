import type { GateActivation } from './activations'
import type { ConvolutionPrimitives } from './convolution'
import type { DeltaResult, DeltaRule } from './delta-rule'
import type { Range } from './ranges'
import type { Tensor } from './tensor'
import type { TokenTree } from './token-tree'

/**
 * One linear layer applied to an input. `input` is [inputs, tokens]. `weight` is [inputs, outputs], of any type that
 * ggml can dequantize.
 */
export interface Term {
  input: Tensor
  weight: Tensor
  /**
   * For a mixture of experts: `weight` is a stack of matrices, and matrix i multiplies the rows of `input` from
   * `groups[i]` up to, but not including, `groups[i + 1]`.
   */
  groups?: Int32Array | undefined
}

/** The operands of a weight's gradient: the layer's input, and the gradient of its output. */
export interface OuterProduct extends Omit<Term, 'weight'> {
  gradient: Tensor
}

/**
 * The inputs of attention. `query` is [head size, heads, tokens]. `key` and `value` may have fewer heads (grouped-query
 * attention), each shared by consecutive query heads.
 */
export interface Attention {
  query: Tensor
  key: Tensor
  value: Tensor
  tree: TokenTree
  /**
   * Runs of tokens within which attention is not causal, so that each also attends to the rest of its run. The tree
   * must not fork inside one. A sliding window limits only how far back a query looks.
   */
  spans?: readonly Range[] | undefined
  scale: number
  /** The sliding window: a query attends only to the last this many tokens of its sequence, itself included. */
  window?: number | undefined
  /** The soft cap on the scaled scores, which become cap · tanh(score / cap). */
  cap?: number | undefined
  /** Attention sinks, as [heads]. Each is one more score in its head's softmax, and has no value to attend to. */
  sinks?: Tensor | undefined
}

/**
 * The keys that a pass reads from a KV cache, as four numbers for each: its cell, its position, and the range of the
 * pass's tokens that attend to it (the first, and one past the last). They are in depth-first order of their tree.
 */
export type CachedKeys = Int32Array

/** Attention whose `key` and `value` are a whole KV cache, as [head size × KV heads, cells]. */
export interface CachedAttention extends Attention {
  keys: CachedKeys
}

/** The saved states of one recurrent operation, and how a pass reads and writes them. */
export interface CachedStates {
  /** [floats of one state, rows]. Row 0 is the state before any token: it is all zeros, and is never written. */
  states: Tensor
  /**
   * The pass's tokens as chains, with four numbers for each: its first token, one past its last, the row that it starts
   * from, and the row that its final state is written to. They run in order, so one may start from an earlier one's row.
   */
  runs: Int32Array
}

export function listRuns(runs: CachedStates['runs']): Record<'first' | 'end' | 'from' | 'to', number>[] {
  return Array.from({ length: runs.length / 4 }, (_, index) => {
    const [first, end, from, to] = runs.subarray(4 * index)
    return { first: first!, end: end!, from: from!, to: to! }
  })
}

/** The output of attention, and its backward pass, which closes over whatever the forward pass saved. */
export interface AttentionResult {
  output: Tensor
  backward: (gradient: Tensor) => { query: Tensor; key: Tensor; value: Tensor; sinks?: Tensor | undefined }
}

/**
 * The settings of one AdamW update. Each bias correction is 1 / (1 − βᵗ). The gradient is first multiplied by `scale`.
 */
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

/**
 * The expensive parts of the operations and their gradients. `backends/portable` implements them in stock ggml
 * operations, and `backends/cpu` on our own kernels.
 */
export interface Primitives extends ConvolutionPrimitives {
  /** Sums each input times the transpose of its weight, as [outputs, tokens]. All terms must have the same groups. */
  project(terms: readonly Term[]): Tensor
  /** The backward pass of `project`. Each term's input is a gradient [outputs, tokens]; returns [inputs, tokens]. */
  projectBackward(terms: readonly Term[]): Tensor
  /**
   * Accumulates a weight's gradient: adds each token's outer product of `input` and `gradient` to `into` [inputs,
   * outputs].
   */
  addOuterProduct(into: Tensor, product: OuterProduct): void
  rmsNorm(input: Tensor, weight: Tensor, epsilon: number): Tensor
  rmsNormBackward(input: Tensor, weight: Tensor, epsilon: number, gradient: Tensor): Tensor
  /** Returns activation(gate) · up. */
  gate(activation: GateActivation, gate: Tensor, up: Tensor): Tensor
  gateBackward(activation: GateActivation, gate: Tensor, up: Tensor, gradient: Tensor): { gate: Tensor; up: Tensor }
  /**
   * Takes `logits` [vocabulary, tokens], which it may overwrite. Returns each target's log-probability as [1, tokens],
   * and the gradient of the negative log-probability with respect to the logits.
   */
  crossEntropy(logits: Tensor, targets: Int32Array, cap: number | undefined): { output: Tensor; logitGradients: Tensor }
  attention(attention: Attention): AttentionResult
  /** Returns the output, shaped like the query. It has no backward pass. */
  cachedAttention(attention: CachedAttention): Tensor
  deltaRule(rule: DeltaRule): DeltaResult
  /** Goes on from saved states, and updates them. It follows the runs and not the tree, and has no backward pass. */
  cachedDeltaRule(rule: DeltaRule, cached: CachedStates): Tensor
  /** Returns the squared L2 norm of each row of a matrix, as [1, rows]. */
  squaredNorms(rows: Tensor): Tensor
  /** Updates a matrix of weights and its moments in place. It may overwrite `gradient`. */
  adamw(weights: Tensor, gradient: Tensor, moments: [first: Tensor, second: Tensor], step: AdamStep): void
}
