import type { Operations } from '../tensor/operations'
import type { Tensor } from '../tensor/tensor'
import type { TokenTree } from '../tensor/token-tree'

/** What an architecture computes with. Weights are named as in the GGUF file. */
export interface Pass {
  ops: Operations
  tree: TokenTree
  weight: (name: string) => Tensor
  /** Applies a linear layer, and its adapter where it has one. */
  linear: (name: string, input: Tensor, groups?: Int32Array) => Tensor
}

/** One model's sizes and computation, as read from its file. */
export interface ModelSpec {
  layers: number
  width: number
  vocabulary: number
  /** The shape of every tensor that the computation reads. */
  shapes: Map<string, number[]>
  /** Those among them that were computed and not learnt, which even full tuning leaves alone. */
  constants: string[]
  /** The linear layers that LoRA can adapt. */
  adaptable: string[]
  /** Layers whose rows are in another order than in transformers, each with the rows of one head. */
  interleaved: Map<string, number>
  /** In transformers it is then the text half of a larger model. */
  hasVision?: boolean
  /** The matrix that turns the last hidden state into logits. */
  output: string
  /** Logits are bent to stay within ± this. */
  logitCap?: number | undefined
  /** How many floats one layer keeps of each token for the backward pass. */
  keptFloats: number
  embed(pass: Pass): Tensor
  /** The two halves of a layer. With a router, the second needs the route that its scores give. */
  attend(pass: Pass, index: number, hidden: Tensor): Tensor
  feed(pass: Pass, index: number, hidden: Tensor, route?: Route): Tensor
  /** Each token goes to the `used` experts that score highest. */
  router?: { count: number; used: number; scores(pass: Pass, index: number, hidden: Tensor): Tensor } | undefined
  /** Whatever lies between the last layer and the output matrix. */
  finish(pass: Pass, hidden: Tensor): Tensor
}

/** A visit is one token's passage through one expert. Visits are sorted by expert, so each has one run of them. */
export interface Route {
  tokens: Int32Array
  /** For each visit, its place among the router's scores. */
  scores: Int32Array
  /** Where each expert's run starts, and where the last ends. */
  groups: Int32Array
}
