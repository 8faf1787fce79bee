import type { Operations } from '../tensor/operations'
import type { Attention } from '../tensor/primitives'
import type { Tensor } from '../tensor/tensor'
import type { TokenTree } from '../tensor/token-tree'

/** The context of one forward pass. Weights are named as in the GGUF file. */
export interface Pass {
  ops: Operations
  tree: TokenTree
  weight: (name: string) => Tensor
  /** Applies a linear layer, and its adapter if it has one. For a stack of experts, pass the route's `groups`. */
  linear: (name: string, input: Tensor, groups?: Int32Array) => Tensor
  /** Computes one layer's attention, over the tree or through a KV cache. */
  attention: (layer: number, attention: Attention) => Tensor
}

/** One model's sizes and computation, as read from its file. */
export interface ModelSpec {
  layers: number
  width: number
  vocabulary: number
  /** The shape of every tensor that the forward pass reads, in ggml's order. */
  shapes: Map<string, number[]>
  /** The tensors that are computed and not learnt, such as RoPE's factors. Even full tuning leaves them unchanged. */
  constants: string[]
  /** The linear layers that LoRA can adapt. */
  adaptable: string[]
  /** The linear layers whose rows GGUF permutes for RoPE, compared with transformers, each with its head size. */
  interleaved: Map<string, number>
  /** Whether transformers holds this model as the text part of a vision model, which changes its module names. */
  hasVision?: boolean
  /** The matrix that turns the last hidden state into logits. */
  output: string
  /** The soft cap on the logits: they become cap · tanh(logit / cap). */
  logitCap?: number | undefined
  /** The floats of activations that one layer keeps for the backward pass, for each token. */
  activationFloats: number
  embed(pass: Pass): Tensor
  /** The two halves of a layer, each with its residual. With experts, `feedForward` needs the router's route. */
  attend(pass: Pass, index: number, hidden: Tensor): Tensor
  feedForward(pass: Pass, index: number, hidden: Tensor, route?: Route): Tensor
  /** Present in a mixture of experts. Each token goes to the `used` of `count` experts that score highest. */
  router?: { count: number; used: number; scores(pass: Pass, index: number, hidden: Tensor): Tensor } | undefined
  /** The step between the last layer and the output matrix. */
  finalNorm(pass: Pass, hidden: Tensor): Tensor
}

/** The assignments of one layer's tokens to its experts. They are sorted by expert, so each expert's are contiguous. */
export interface Route {
  /** For each assignment, the index of its token. */
  tokens: Int32Array
  /** For each assignment, its index in the router's flattened scores. */
  scores: Int32Array
  /** The offset at which each expert's assignments start, followed by their total. */
  groups: Int32Array
}
