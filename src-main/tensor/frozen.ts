/**
 * The operations of a network that is never trained, such as a picture encoder. They have no backward pass. Each is
 * implemented twice: on our CPU kernels, and in stock ggml operations.
 */
import { GELU, SILU } from './activations'
import type { Tensor } from './tensor'

/** The activations that have the form x · sigmoid(a·x + b·x³). The exact GELU is not among them. */
export const sigmoidForms = { gelu_tanh: GELU, quick_gelu: [1.702, 0], silu: SILU } as const
export type ActivationName = keyof typeof sigmoidForms | 'gelu_erf'

/** What follows a linear layer's product, in this order. */
export interface Epilogue {
  bias?: Tensor | undefined
  activation?: ActivationName | undefined
  /** Added last. It has the shape of the result. */
  residual?: Tensor | undefined
}

/** Attention with no causal mask. `query` is [head size, heads, queries], and the others [head size, heads, keys]. */
export interface FullAttention {
  query: Tensor
  key: Tensor
  value: Tensor
  /**
   * The bounds of windows of consecutive tokens, from 0 to their count. A token attends only within its window. Without
   * them every query attends to every key, and there need not be as many of each.
   */
  windows?: Int32Array | undefined
  /** Lets the CPU kernels multiply in 16-bit integers, which is faster, and about as precise as F16. */
  mayRound?: boolean
}

export interface FrozenOperations {
  /** `input` is [inputs, tokens], and `weight` [inputs, outputs] of any type. */
  linear(input: Tensor, weight: Tensor, epilogue?: Epilogue): Tensor
  layerNorm(input: Tensor, weight: Tensor, bias: Tensor, epsilon: number): Tensor
  rmsNorm(input: Tensor, weight: Tensor, epsilon: number): Tensor
  /** Scores are divided by the root of the head size. Returns [head size × heads, queries]. */
  attention(attention: FullAttention): Tensor
}
