import type { AttentionSettings } from './attention'
import type { Block } from './block'

/** The options of the shared decoder: the ways in which one family's layers differ from another's. */
export interface Traits {
  /** Which dimensions of a head RoPE rotates together: neighbours, or i and i + half as in GPT-NeoX. */
  pairs: 'adjacent' | 'halves'
  gate: 'swiglu' | 'geglu'
  /** The query, key and value projections have biases. */
  qkvBiases?: boolean
  /** Each head of the query and of the key goes through an RMS norm before RoPE. */
  qkNorms?: boolean
  /** The outputs of attention and of the feed-forward block are normalised before they join the residual stream. */
  postNorms?: boolean
  /** The embeddings are multiplied by √width. */
  scalesEmbedding?: boolean
  /** Each token of a picture's tile attends to the whole tile. */
  nonCausalTiles?: boolean
  /** Attention scores are divided by the square root of this. The default is the head size. */
  queryScalar?: number | undefined
  /** Soft caps, cap · tanh(x / cap), on the attention scores and on the final logits. */
  attentionCap?: number | undefined
  logitCap?: number | undefined
  /** Every `period`th layer has full attention. The others have a sliding window, and may override RoPE's settings. */
  sliding?: { window: number; period: number; rotation: { base?: number; scale?: number } } | undefined
  /** The tensors of divisors for RoPE's frequencies, in place of `rope_freqs`. Only the first is applied. */
  ropeFactors?: string[]
  /** Makes the first half of a layer from the `usual` settings, where a family changes them. */
  attention?: (usual: AttentionSettings, layer: number) => Block
  /** The second half of each layer, where that is not a dense MLP. */
  feedForward?: Block
  /** The GGUF name of the norm before it. The default is `ffn_norm`. */
  feedForwardNorm?: string
}
