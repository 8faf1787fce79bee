/**
 * Gemma 4's attention. Queries, keys and values are all normalised, and the scores are not scaled. A layer may take its
 * values from the key projection, or both its keys and values from an earlier layer.
 */
import type { Gguf } from '../../../formats/gguf'
import type { Tensor } from '../../../tensor/tensor'
import { adaptable, type Block, type LayerPass, type LayerWeights } from '../../layers/block'
import type { Stream } from '../../model-spec'
import type { LayerSizes } from './sizes'

/** Full attention rotates only its fastest pairs ("proportional" RoPE). This holds a huge divisor for the rest. */
export const ROPE_FACTORS = 'rope_freqs.weight'

export interface SharingAttention extends Pick<Block, 'kind' | 'weights' | 'activationFloats'> {
  cacheFloats: number
  /** The weights that older converters wrote for a layer that has no keys of its own. */
  unused: string[]
  /** Also returns the keys and values that the stream must carry on. */
  apply(pass: LayerPass, input: Tensor, stream: Stream): { output: Tensor; carried: Record<string, Tensor> }
}

export function sharingAttention(gguf: Gguf, sizes: LayerSizes): SharingAttention {
  const { index, width, heads, kvHeads, headSize, epsilon, rotation, window, source, isShared } = sizes
  const hasKeys = source === index
  const hasValues = hasKeys && gguf.tensors.has(`blk.${index}.attn_v.weight`)
  const [keyName, valueName] = [`keys of ${source}`, `values of ${source}`]
  const projection = (part: 'q' | 'k' | 'v', count: number): LayerWeights => ({
    [`attn_${part}.weight`]: adaptable([width, count * headSize], part, `self_attn.${part}_proj`),
    ...(part !== 'v' && { [`attn_${part}_norm.weight`]: { shape: [headSize] } }),
  })

  /** Normalises each head, and returns [head size, heads, tokens]. */
  function normedHeads({ ops, tree }: LayerPass, projected: Tensor, weight: Tensor): Tensor {
    const normed = ops.rmsNorm(ops.reshape(projected, [headSize, -1]), weight, epsilon)
    return ops.reshape(normed, [headSize, -1, tree.tokens.length])
  }

  function rotatedHeads(pass: LayerPass, part: 'q' | 'k', projected: Tensor): Tensor {
    const normed = normedHeads(pass, projected, pass.own(`attn_${part}_norm.weight`))
    const factors = window ? null : pass.weight(ROPE_FACTORS)
    return pass.ops.rope(normed, pass.tree, { ...rotation, pairs: 'halves', factors })
  }

  function ownKeys(pass: LayerPass, input: Tensor) {
    const keys = pass.project('attn_k', input)
    const ones = pass.ops.graph.input(new Float32Array(headSize).fill(1))
    const value = normedHeads(pass, hasValues ? pass.project('attn_v', input) : keys, ones)
    return { key: rotatedHeads(pass, 'k', keys), value }
  }

  /** Each layer passes on a view of its own, so that the gradients are summed as they arise and not all kept. */
  function earlierKeys({ ops }: LayerPass, stream: Stream) {
    const view = (name: string) => ops.reshape(stream[name]!, stream[name]!.shape)
    return { key: view(keyName), value: view(valueName) }
  }

  const role = !hasKeys ? ' to earlier keys' : isShared ? ' that shares its keys' : ''
  return {
    kind: `${window ? 'sliding ' : ''}attention${role}`,
    weights: {
      ...projection('q', heads),
      ...(hasKeys && projection('k', kvHeads)),
      ...(hasValues && projection('v', kvHeads)),
      'attn_output.weight': adaptable([heads * headSize, width], 'o', 'self_attn.o_proj'),
    },
    unused: hasKeys ? [] : ['attn_k', 'attn_k_norm', 'attn_v'].map((part) => `blk.${index}.${part}.weight`),
    activationFloats: (3 * heads + (hasKeys ? 4 * kvHeads : 0)) * headSize,
    cacheFloats: hasKeys ? 2 * kvHeads * headSize : 0,
    apply(pass, input, stream) {
      const { ops, tree, project } = pass
      const query = rotatedHeads(pass, 'q', project('attn_q', input))
      const { key, value } = hasKeys ? ownKeys(pass, input) : earlierKeys(pass, stream)
      // A KV cache is addressed by the source layer, so it holds shared keys once.
      const attended = pass.attention(source, { query, key, value, tree, scale: 1, window })
      return {
        output: project('attn_output', ops.reshape(attended, [heads * headSize, -1])),
        carried: isShared ? { [keyName]: key, [valueName]: value } : {},
      }
    },
  }
}
