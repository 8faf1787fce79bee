/** The decoder that most families share: pre-norm layers of grouped-query attention with RoPE, and a gated MLP. */
import type { Gguf } from '../../formats/gguf'
import { GELU, SILU } from '../../tensor/activations'
import type { ModelSpec } from '../model-spec'
import { attention } from './attention'
import type { Block } from './block'
import { mlp } from './mlp'
import { residualLayer } from './residual'
import { settingsOf, UnsupportedFeature } from './settings'
import { readSizes } from './sizes'
import { stack } from './stack'
import type { Traits } from './traits'

function denseMlp(gguf: Gguf, traits: Traits, width: number): Block {
  if (gguf.number(`${gguf.string('general.architecture')}.expert_count`))
    throw new UnsupportedFeature("a mixture of experts that is not Qwen's")
  const activation = { swiglu: SILU, geglu: GELU }[traits.gate]
  return mlp({ width, inner: settingsOf(gguf)('feed_forward_length'), activation })
}

export function decoder(gguf: Gguf, traits: Traits): ModelSpec {
  const { layers, width, heads, kvHeads, headSize, epsilon, vocabulary, rotation } = readSizes(gguf)
  // Llama 3's RoPE scaling divides each frequency by its own factor, which the file stores as a tensor.
  const hasFactors = traits.pairs === 'adjacent' && gguf.tensors.has('rope_freqs.weight')
  const { ropeFactors = hasFactors ? ['rope_freqs.weight'] : [] } = traits
  const feedForward = traits.feedForward ?? denseMlp(gguf, traits, width)

  function layer(index: number) {
    const sliding = traits.sliding && (index + 1) % traits.sliding.period !== 0 ? traits.sliding : undefined
    const usual = {
      ...{ width, heads, kvHeads, headSize },
      rotary: { ...rotation, ...sliding?.rotation, pairs: traits.pairs, factors: ropeFactors[0] },
      scale: (traits.queryScalar ?? headSize) ** -0.5,
      window: sliding?.window,
      cap: traits.attentionCap,
      nonCausalTiles: traits.nonCausalTiles,
      biases: traits.qkvBiases,
      normEpsilon: traits.qkNorms ? epsilon : undefined,
    }
    const block = traits.attention?.(usual, index) ?? attention(usual)
    return residualLayer(index, {
      ...{ width, epsilon },
      mixer: { block, norm: 'attn_norm', postNorm: traits.postNorms ? 'post_attention_norm' : undefined },
      feedForward: {
        block: feedForward,
        norm: traits.feedForwardNorm ?? 'ffn_norm',
        postNorm: traits.postNorms ? 'post_ffw_norm' : undefined,
      },
    })
  }

  const all = Array.from({ length: layers }, (_, index) => layer(index))
  const spec = stack(gguf, all, {
    ...{ width, vocabulary, epsilon, logitCap: traits.logitCap },
    embeddingScale: traits.scalesEmbedding ? Math.sqrt(width) : undefined,
    constants: Object.fromEntries(ropeFactors.map((name) => [name, [rotation.dimensions / 2]])),
  })
  return { ...spec, nonCausalTiles: traits.nonCausalTiles }
}
