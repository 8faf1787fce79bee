import type { LoraTarget } from '../contract/recipe'
import type { Operations } from '../tensor/operations'
import type { Attention, CachedStates } from '../tensor/primitives'
import type { Tensor } from '../tensor/tensor'
import type { TokenTree } from '../tensor/token-tree'

/** The context of one forward pass. Weights are named as in the GGUF file. */
export interface Pass {
  ops: Operations
  tree: TokenTree
  weight: (name: string) => Tensor
  /** The row of each of the tree's tokens in one of the model's `lookupTables`. */
  lookUp: (name: string) => Tensor
  /** The features of the tree's pictures, with zeros for text, if it has any. `featureRows` explains `part`. */
  pictures: (part: number) => Tensor | undefined
  /** Applies a linear layer, and its adapter if it has one. For a stack of experts, pass the route's `groups`. */
  linear: (name: string, input: Tensor, groups?: Int32Array) => Tensor
  /** Computes one layer's attention, over the tree or through a KV cache. */
  attention: (layer: number, attention: Attention) => Tensor
  /** In cached inference, the saved states of the recurrent operation `name`, each of `floats` values. */
  states: (name: string, floats: number) => CachedStates | undefined
}

/** The tensors that pass from layer to layer. Most models have only the residual stream, `hidden`. */
export interface Stream {
  hidden: Tensor
  [name: string]: Tensor
}

/** A matrix that LoRA can adapt, and its place in transformers. */
export interface Adaptable {
  /** Its name in a recipe's `targets`. */
  target: LoraTarget
  /** The module that holds it, such as `layers.0.self_attn.q_proj`. A stack of experts has one for each expert. */
  modules: string[]
  /** Where GGUF reorders the matrix: the index in transformers of each of its outputs, and of each of its inputs. */
  outputOrder?: Int32Array | undefined
  inputOrder?: Int32Array | undefined
  /** Set where the module holds other matrices too. */
  fused?: FusedPart
  /**
   * Set where a stack of experts is one parameter of a single module. Declare a module's stacks in the order in which
   * transformers does, since PEFT's names depend on it.
   */
  stacked?: { parameter: string }
}

/** A matrix that is the rows from `start` on, of a module that has `outputs` rows in all. */
export interface FusedPart {
  start: number
  /** The distance from each of its rows to the next, where the parts are interleaved. The default is 1. */
  step?: number
  outputs: number
}

/** Each token goes to the `used` of `count` experts that score highest. */
export interface Router {
  count: number
  used: number
  scores(pass: Pass, hidden: Tensor): Tensor
}

/** One layer: its weights, its memory and its forward pass. */
export interface Layer {
  /** Layers of one kind run the same operations at the same cost, so one of them can be checked or timed for all. */
  kind: string
  /** The shape of each tensor that it reads, in ggml's order. */
  shapes: Map<string, number[]>
  adaptable: Map<string, Adaptable>
  /** The floats of activations that it keeps for the backward pass, for each token. */
  activationFloats: number
  /** The floats that it keeps for each token while replies are written, such as keys and values. */
  cacheFloats: number
  /** For a recurrent layer, the floats of the state that it keeps for each sequence while replies are written. */
  stateFloats?: number | undefined
  /** The first half of the layer, in which tokens see earlier ones, with its residual. */
  mix(pass: Pass, stream: Stream): Stream
  /** The second half, which takes each token alone. A layer that has a `router` needs the route that it chose. */
  feedForward(pass: Pass, stream: Stream, route?: Route): Stream
  router?: Router | undefined
}

/** One model's sizes and computation, as read from its file. */
export interface ModelSpec {
  layers: readonly Layer[]
  width: number
  vocabulary: number
  /** The shape of every tensor that the forward pass reads, the layers' included. */
  shapes: Map<string, number[]>
  /** The tensors that are computed and not learnt, such as RoPE's factors. Even full tuning leaves them unchanged. */
  constants: string[]
  /** The tensors that are read only through `Pass.lookUp`. They stay in the file, and take no memory unless trained. */
  lookupTables?: string[] | undefined
  /** The tensors that a file may also hold, and that llama.cpp does not compute with either. */
  unused?: string[] | undefined
  /** The floats that the stream carries for each token beside `hidden`, with their gradients. */
  streamFloats?: number | undefined
  /** What LoRA can adapt, in all the layers. */
  adaptable: Map<string, Adaptable>
  /** Whether transformers holds this model as the text part of a vision model, which changes its module names. */
  hasVision?: boolean | undefined
  /** The module of that vision model which holds this one, if it is not `language_model`. */
  textModule?: string | undefined
  /** Whether each token of a picture's tile attends to the whole tile, and not only to the tokens before it. */
  nonCausalTiles?: boolean | undefined
  /** Whether its RoPE is M-RoPE, for which llama.cpp takes a tile's positions in four parts (`tensor/mrope.ts`). */
  hasMrope?: boolean
  /** How many of the first layers add further features of the pictures to their outputs. */
  deepstackLayers?: number
  /** The matrix that turns the last hidden state into logits. */
  output: string
  /** The soft cap on the logits: they become cap · tanh(logit / cap). */
  logitCap?: number | undefined
  embed(pass: Pass): Stream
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

/** The first layer of each kind, in the model's order. */
export function oneOfEachKind(layers: readonly Layer[]): Layer[] {
  return layers.filter((layer, index) => layers.findIndex(({ kind }) => kind === layer.kind) === index)
}

/** The floats that all the layers together keep for each token, or for each sequence, while replies are written. */
export function layerTotal({ layers }: ModelSpec, floats: 'cacheFloats' | 'stateFloats'): number {
  return layers.reduce((total, layer) => total + (layer[floats] ?? 0), 0)
}
