/** Grouped-query attention with RoPE. */
import type { Rotary } from '../../tensor/ggml/nodes'
import type { Tensor } from '../../tensor/tensor'
import { interleavedRows } from '../convert/row-order'
import { adaptable, type Block, type LayerPass, type LayerWeights } from './block'

export interface AttentionSettings {
  width: number
  heads: number
  kvHeads: number
  headSize: number
  /** `factors` names the tensor that holds a divisor for each frequency, if there is one. */
  rotary: Omit<Rotary, 'factors'> & { factors?: string | undefined }
  /** The scores' factor. The default is 1 / √head size. */
  scale?: number | undefined
  window?: number | undefined
  cap?: number | undefined
  /** Whether the query, key and value projections have biases. */
  biases?: boolean | undefined
  /** If given, each head of the query and of the key goes through an RMS norm with this epsilon, before RoPE. */
  normEpsilon?: number | undefined
  /** The output projection's module in transformers. The default is `o_proj`. */
  outputModule?: string
}

function weightsOf(settings: AttentionSettings): LayerWeights {
  const { width, heads, kvHeads, headSize, rotary, biases, normEpsilon, outputModule = 'o_proj' } = settings
  const weights: LayerWeights = {}
  for (const part of ['q', 'k', 'v'] as const) {
    const rows = headSize * (part === 'q' ? heads : kvHeads)
    const outputOrder = part !== 'v' && rotary.pairs === 'adjacent' ? interleavedRows(rows, headSize) : undefined
    weights[`attn_${part}.weight`] = adaptable([width, rows], part, `self_attn.${part}_proj`, { outputOrder })
    if (biases) weights[`attn_${part}.bias`] = { shape: [rows] }
    if (normEpsilon && part !== 'v') weights[`attn_${part}_norm.weight`] = { shape: [headSize] }
  }
  return { ...weights, 'attn_output.weight': adaptable([heads * headSize, width], 'o', `self_attn.${outputModule}`) }
}

export function attention(settings: AttentionSettings): Block {
  const { heads, kvHeads, headSize, scale = headSize ** -0.5, window, cap, biases, normEpsilon } = settings

  /** Returns the query, key or value, as [head size, heads, tokens]. */
  function headsOf({ ops, tree, own, project }: LayerPass, part: 'q' | 'k' | 'v', input: Tensor): Tensor {
    const plain = project(`attn_${part}`, input)
    const rows = ops.reshape(biases ? ops.bias(plain, own(`attn_${part}.bias`)) : plain, [headSize, -1])
    const normed = normEpsilon && part !== 'v' ? ops.rmsNorm(rows, own(`attn_${part}_norm.weight`), normEpsilon) : rows
    return ops.reshape(normed, [headSize, -1, tree.tokens.length])
  }

  return {
    kind: window ? 'sliding attention' : 'attention',
    weights: weightsOf(settings),
    activationFloats: (normEpsilon ? 3 : 2) * (heads + kvHeads) * headSize,
    cacheFloats: 2 * kvHeads * headSize,
    apply(pass, input) {
      const { ops, tree } = pass
      const { factors } = settings.rotary
      const rotary = { ...settings.rotary, factors: factors ? pass.weight(factors) : null }
      const attended = pass.attention(pass.index, {
        query: ops.rope(headsOf(pass, 'q', input), tree, rotary),
        key: ops.rope(headsOf(pass, 'k', input), tree, rotary),
        value: headsOf(pass, 'v', input),
        ...{ tree, scale, window, cap },
      })
      return pass.project('attn_output', ops.reshape(attended, [heads * headSize, -1]))
    },
  }
}
