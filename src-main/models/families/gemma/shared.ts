/** What Gemma 2 and Gemma 3 share. */
import { z } from 'zod'
import type { Gguf } from '../../../formats/gguf'
import { planDecoder } from '../../convert/decoder'
import { unsupported } from '../../convert/folder'
import { type Metadata, type Plan, u32 } from '../../convert/plan'
import { slidingPeriod } from '../../convert/sliding'
import { readSizes } from '../../layers/sizes'
import type { Traits } from '../../layers/traits'

/** How the generations differ in the parts that they share. */
export interface Generation {
  architecture: string
  /** The number of layers in its 27B model. */
  layersOf27B: number
  /** Its norms beyond those of every Gemma, from their names in transformers to those in GGUF. */
  extraNorms: Record<string, string>
}

/**
 * transformers' `query_pre_attn_scalar`, which GGUF does not store. It is the head size in all but the 27B models,
 * and llama.cpp recognises those by their number of layers.
 */
function queryScalarOf(generation: Generation, sizes: Record<'layers' | 'width' | 'heads' | 'headSize', number>) {
  return sizes.layers === generation.layersOf27B ? Math.floor(sizes.width / sizes.heads) : sizes.headSize
}

export function gemmaTraits(gguf: Gguf, generation: Generation): Traits {
  const queryScalar = queryScalarOf(generation, readSizes(gguf))
  return { pairs: 'halves', gate: 'geglu', postNorms: true, scalesEmbedding: true, queryScalar }
}

export const Positive = z.number().positive()

/** The fields of config.json, with the defaults that transformers' Gemma2Config and Gemma3TextConfig share. */
export const GemmaConfig = z.looseObject({
  num_hidden_layers: z.int(),
  hidden_size: z.int(),
  num_attention_heads: z.int(),
  head_dim: z.int().default(256),
  hidden_activation: z.string().nullish(),
  query_pre_attn_scalar: Positive.default(256),
  sliding_window: z.int32().min(1).default(4096),
  layer_types: z.array(z.string()).nullish(),
  use_bidirectional_attention: z.boolean().nullish(),
})
type GemmaConfig = z.infer<typeof GemmaConfig>

/** Every Gemma normalises the output of each block, as well as its input. */
export const sandwichNorms = {
  post_attention_layernorm: 'post_attention_norm',
  pre_feedforward_layernorm: 'ffn_norm',
  post_feedforward_layernorm: 'post_ffw_norm',
}

/** `period` applies when config.json has no `layer_types`. */
export function planGemma(generation: Generation, config: GemmaConfig, period: number, metadata: Metadata): Plan {
  const { num_hidden_layers: layers, hidden_size: width, num_attention_heads: heads, head_dim: headSize } = config
  if (config.use_bidirectional_attention) throw unsupported('its attention looks ahead')
  if (config.query_pre_attn_scalar !== queryScalarOf(generation, { layers, width, heads, headSize })) {
    throw unsupported(`its query_pre_attn_scalar is ${config.query_pre_attn_scalar}, which GGUF cannot express`)
  }
  const hidden_act = config.hidden_activation ?? 'gelu_pytorch_tanh'
  return planDecoder(
    { tie_word_embeddings: true, num_key_value_heads: 4, ...config, hidden_act, sliding_window: null },
    {
      architecture: generation.architecture,
      activations: ['gelu_pytorch_tanh'],
      norms: { ...sandwichNorms, ...generation.extraNorms },
      normOffset: 1,
      metadata: {
        'attention.sliding_window': u32(config.sliding_window),
        'attention.sliding_window_pattern': u32(slidingPeriod(config.layer_types, period)),
        ...metadata,
      },
    },
  )
}
