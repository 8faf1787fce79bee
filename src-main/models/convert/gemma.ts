import { z } from 'zod'
import { type Gemma, scoreSizeOf } from '../families/gemma'
import { headNorms, planDecoder } from './decoder'
import { parse, unsupported } from './folder'
import { f32, type Metadata, type Plan, u32 } from './plan'

const Positive = z.number().positive()
const Rope = z.looseObject({ rope_theta: Positive.optional(), rope_type: z.string().optional() })

/** The defaults are those that the two classes of transformers share. */
const Config = z.looseObject({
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
const Gemma2 = Config.extend({
  attn_logit_softcapping: Positive.default(50),
  final_logit_softcapping: Positive.default(30),
})
const Gemma3 = Config.extend({
  final_logit_softcapping: Positive.nullish(),
  sliding_window_pattern: z.int32().min(1).default(6),
  rope_local_base_freq: Positive.default(10_000),
  /** As transformers 5 writes it. */
  rope_parameters: z.object({ full_attention: Rope, sliding_attention: Rope }).nullish(),
})

const outputNorms = {
  post_attention_layernorm: 'post_attention_norm',
  pre_feedforward_layernorm: 'ffn_norm',
  post_feedforward_layernorm: 'post_ffw_norm',
}

/** GGUF can say only that the last layer of every so many sees everything. */
function periodOf({ layer_types: types }: z.infer<typeof Config>, usual: number): number {
  if (!types) return usual
  const period = types.indexOf('full_attention') + 1 || types.length + 1
  if (types.every((type, index) => (type === 'full_attention') === ((index + 1) % period === 0))) return period
  throw unsupported('its sliding windows follow no regular pattern')
}

function planGemma(name: Gemma, config: z.infer<typeof Config>, period: number, metadata: Metadata): Plan {
  const { num_hidden_layers: layers, hidden_size: width, num_attention_heads: heads, head_dim: headSize } = config
  if (config.use_bidirectional_attention) throw unsupported('its attention looks ahead')
  if (config.query_pre_attn_scalar !== scoreSizeOf(name, { layers, width, heads, headSize })) {
    throw unsupported(`its query_pre_attn_scalar is ${config.query_pre_attn_scalar}, which GGUF cannot express`)
  }
  const hidden_act = config.hidden_activation ?? 'gelu_pytorch_tanh'
  return planDecoder(
    { tie_word_embeddings: true, num_key_value_heads: 4, ...config, hidden_act, sliding_window: null },
    {
      name,
      activations: ['gelu_pytorch_tanh'],
      norms: { ...outputNorms, ...(name === 'gemma3' && headNorms) },
      normOffset: 1,
      metadata: {
        'attention.sliding_window': u32(config.sliding_window),
        'attention.sliding_window_pattern': u32(periodOf(config, period)),
        ...metadata,
      },
    },
  )
}

export function planGemma2(fields: object): Plan {
  const config = parse('config.json', Gemma2, fields)
  if (config.tie_word_embeddings === false) throw unsupported('it is a Gemma 2 with an output layer of its own')
  return planGemma('gemma2', { max_position_embeddings: 8192, ...config }, 2, {
    attn_logit_softcapping: f32(config.attn_logit_softcapping),
    final_logit_softcapping: f32(config.final_logit_softcapping),
  })
}

export function planGemma3(fields: object): Plan {
  const config = parse('config.json', Gemma3, fields)
  const { full_attention, sliding_attention: local } = config.rope_parameters ?? {}
  if ((local?.rope_type ?? 'default') !== 'default') throw unsupported('its sliding windows have RoPE scaling')
  const global = { max_position_embeddings: 131_072, rope_theta: 1e6, ...config, rope_parameters: full_attention }
  return planGemma('gemma3', global, config.sliding_window_pattern, {
    'rope.freq_base_swa': f32(local?.rope_theta ?? config.rope_local_base_freq),
    ...(config.final_logit_softcapping && { final_logit_softcapping: f32(config.final_logit_softcapping) }),
  })
}
