/** Grouped-query attention with RoPE. */
import type { Rotary } from '../../tensor/ggml/nodes'
import type { Tensor } from '../../tensor/tensor'
import { tileRanges } from '../../tensor/token-tree'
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
  /** As in `ModelSpec`. */
  nonCausalTiles?: boolean | undefined
  /** Whether the query, key and value projections have biases. */
  biases?: boolean | undefined
  /** Whether the output projection has a bias. */
  outputBias?: boolean
  /** Whether each head has an attention sink: a learnt score that takes its share of the softmax, and has no value. */
  sinks?: boolean
  /** If given, each head of the query and of the key goes through an RMS norm with this epsilon, before RoPE. */
  normEpsilon?: number | undefined
  /** The output projection's module in transformers. The default is `o_proj`. */
  outputModule?: string
  /** Whether one matrix, `attn_qkv`, gives the query, key and value. It has no bias, and its rows are not reordered. */
  isFused?: boolean
  /** Whether `attn_q` gives a gate after each head's query. The head's output is multiplied by the gate's sigmoid. */
  isGated?: boolean
  /** Whether the layer has no RoPE. `rotary.pairs` still gives the order of its rows in GGUF. */
  skipsRope?: boolean
  /** The factor of the query of the token at each position. */
  queryScale?: ((position: number) => number) | undefined
}

function weightsOf(settings: AttentionSettings): LayerWeights {
  const { width, heads, kvHeads, headSize, rotary, biases, normEpsilon, outputModule = 'o_proj' } = settings
  const weights: LayerWeights = {}
  if (settings.isFused) {
    weights['attn_qkv.weight'] = adaptable([width, (heads + 2 * kvHeads) * headSize], 'qkv', 'self_attn.qkv_proj')
  }
  for (const part of settings.isFused ? [] : (['q', 'k', 'v'] as const)) {
    const rows = headSize * (part === 'q' ? heads * (settings.isGated ? 2 : 1) : kvHeads)
    const outputOrder = part !== 'v' && rotary.pairs === 'adjacent' ? interleavedRows(rows, headSize) : undefined
    weights[`attn_${part}.weight`] = adaptable([width, rows], part, `self_attn.${part}_proj`, { outputOrder })
    if (biases) weights[`attn_${part}.bias`] = { shape: [rows] }
    if (normEpsilon && part !== 'v') weights[`attn_${part}_norm.weight`] = { shape: [headSize] }
  }
  if (settings.outputBias) weights['attn_output.bias'] = { shape: [width] }
  if (settings.sinks) weights['attn_sinks.weight'] = { shape: [heads] }
  return { ...weights, 'attn_output.weight': adaptable([heads * headSize, width], 'o', `self_attn.${outputModule}`) }
}

export function attention(settings: AttentionSettings): Block {
  const { heads, kvHeads, headSize, scale = headSize ** -0.5, window, cap, biases, normEpsilon } = settings

  function projections({ ops, project }: LayerPass, input: Tensor): readonly [Tensor, Tensor, Tensor] {
    if (!settings.isFused) return [project('attn_q', input), project('attn_k', input), project('attn_v', input)]
    return ops.split(project('attn_qkv', input), [heads * headSize, kvHeads * headSize, kvHeads * headSize])
  }

  /** Turns a projection's output into the query, key or value, as [head size, heads, tokens]. */
  function headsOf({ ops, tree, own }: LayerPass, part: 'q' | 'k' | 'v', plain: Tensor): Tensor {
    const rows = ops.reshape(biases ? ops.bias(plain, own(`attn_${part}.bias`)) : plain, [headSize, -1])
    const normed = normEpsilon && part !== 'v' ? ops.rmsNorm(rows, own(`attn_${part}_norm.weight`), normEpsilon) : rows
    return ops.reshape(normed, [headSize, -1, tree.tokens.length])
  }

  function scaledByPosition({ ops, tree }: LayerPass, query: Tensor): Tensor {
    const factors = settings.queryScale && Float32Array.from(tree.positions, settings.queryScale)
    if (!factors || factors.every((factor) => factor === 1)) return query
    const rows = ops.weigh(ops.reshape(query, [heads * headSize, -1]), ops.graph.input(factors, [1, factors.length]))
    return ops.reshape(rows, query.shape)
  }

  return {
    kind: `${window ? 'sliding ' : ''}attention${settings.skipsRope ? ' without RoPE' : ''}`,
    weights: weightsOf(settings),
    activationFloats: (normEpsilon ? 3 : 2) * (heads + kvHeads) * headSize + (settings.isGated ? heads * headSize : 0),
    cacheFloats: 2 * kvHeads * headSize,
    apply(pass, input) {
      const { ops, tree } = pass
      const { factors } = settings.rotary
      const rotary = { ...settings.rotary, factors: factors ? pass.weight(factors) : null }
      const rotated = (heads: Tensor) => (settings.skipsRope ? heads : ops.rope(heads, tree, rotary))
      const [queried, key, value] = projections(pass, input)
      const [query, gate] = settings.isGated
        ? ops.split(ops.reshape(queried, [2 * headSize, heads, -1]), [headSize, headSize])
        : [queried]
      const attended = pass.attention(pass.index, {
        query: scaledByPosition(pass, rotated(headsOf(pass, 'q', query))),
        key: rotated(headsOf(pass, 'k', key)),
        value: headsOf(pass, 'v', value),
        sinks: settings.sinks ? pass.own('attn_sinks.weight') : undefined,
        spans: settings.nonCausalTiles ? tileRanges(tree) : undefined,
        ...{ tree, scale, window, cap },
      })
      const gated = gate ? ops.multiply(attended, ops.sigmoid(gate)) : attended
      const output = pass.project('attn_output', ops.reshape(gated, [heads * headSize, -1]))
      return settings.outputBias ? ops.bias(output, pass.own('attn_output.bias')) : output
    },
  }
}
