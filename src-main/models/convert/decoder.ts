/** Plans the conversion of a decoder-only model. Each family describes how it differs in a `Layout`. */
import { z } from 'zod'
import { faulty, parse, unsupported } from './folder'
import { f32, type Metadata, type Plan, type PlannedTensor, text, u32 } from './plan'
import { planRope } from './rope'

const Size = z
  .int()
  .min(1)
  .max(2 ** 22)

/** The defaults are those of transformers' LlamaConfig. A family with others adds them to the fields first. */
const Config = z.object({
  vocab_size: Size,
  hidden_size: Size,
  intermediate_size: Size,
  num_hidden_layers: z.int().min(1).max(512),
  num_attention_heads: Size,
  num_key_value_heads: Size.nullish(),
  head_dim: z.int().min(2).max(4096).nullish(),
  max_position_embeddings: z.int32().min(1).default(2048),
  sliding_window: z.int32().min(1).nullish(),
  rms_norm_eps: z.number().positive().default(1e-6),
  hidden_act: z.string().default('silu'),
  tie_word_embeddings: z.boolean().default(false),
  attention_bias: z.boolean().nullish(),
  mlp_bias: z.boolean().nullish(),
})

export interface Layout {
  /** GGUF's name for the architecture. */
  architecture: string
  /** The accepted values of `hidden_act`. */
  activations: string[]
  /** Whether to permute the rows of q and k, because llama.cpp's RoPE pairs neighbours and transformers' halves. */
  interleaves?: boolean
  qkvBiases?: boolean
  /** Each layer's norms besides `input_layernorm`, from their names in transformers to those in GGUF. */
  norms: Record<string, string>
  /** What transformers adds to each norm's weights at run time, such as Gemma's 1. GGUF stores the sum. */
  normOffset?: number
  /** `size` is each expert's intermediate size. `sharedSize` is given only if there is a shared expert. */
  experts?: { count: number; size: number; sharedSize?: number | undefined }
  /** More GGUF metadata, keyed without the `<architecture>.` prefix. */
  metadata?: Metadata
}

export const usualNorms = { post_attention_layernorm: 'ffn_norm' }
export const qkNorms = { 'self_attn.q_norm': 'attn_q_norm', 'self_attn.k_norm': 'attn_k_norm' }

export function planDecoder(fields: object, layout: Layout): Plan {
  const config = parse('config.json', Config, fields)
  if (config.attention_bias || config.mlp_bias) throw unsupported('its linear layers have biases')
  if (!layout.activations.includes(config.hidden_act)) throw unsupported(`its activation is "${config.hidden_act}"`)

  const { vocab_size: vocabulary, hidden_size: width, intermediate_size: inner, num_attention_heads: heads } = config
  const kvHeads = config.num_key_value_heads ?? heads
  const headSize = config.head_dim ?? Math.floor(width / heads)
  if (heads % kvHeads !== 0) throw faulty(`config.json shares ${kvHeads} KV heads among ${heads} heads`)
  if (headSize % 2 !== 0) throw faulty(`config.json gives heads an odd size, ${headSize}`)
  const rope = planRope(fields, layout.architecture, headSize)
  if (!layout.interleaves && 'rope_freqs.weight' in rope.computed)
    throw unsupported('it has the RoPE scaling of Llama 3')
  // llama.cpp runs these models with full attention, which matches a sliding window only up to the window's length.
  const contextLength = Math.min(config.max_position_embeddings, config.sliding_window ?? Infinity)

  const weight = (from: string, to: string, shape: number[], rotaryRows?: number): PlannedTensor => ({
    from: `${from}.weight`,
    to: `${to}.weight`,
    shape,
    rotaryRows,
  })
  const norm = (from: string, to: string) => ({
    ...weight(from, to, [/[qk]_norm$/.test(to) ? headSize : width]),
    offset: layout.normOffset,
  })
  const rotaryRows = layout.interleaves ? headSize : undefined
  const biased = Object.entries(layout.qkvBiases ? { q: heads, k: kvHeads, v: kvHeads } : {})
  const block = (from: string, to: string, suffix: string, size: number) =>
    ['gate', 'up', 'down'].map((part) =>
      weight(`${from}.${part}_proj`, `${to}.ffn_${part}${suffix}`, part === 'down' ? [width, size] : [size, width]),
    )
  function feedForward(from: string, to: string): PlannedTensor[] {
    if (!layout.experts) return block(from, to, '', inner)
    const { count, size, sharedSize } = layout.experts
    const routed = Array.from({ length: count }, (_, n) => block(`${from}.experts.${n}`, to, '_exps', size))
    const shared = sharedSize && [
      weight(`${from}.shared_expert_gate`, `${to}.ffn_gate_inp_shexp`, [1, width]),
      ...block(`${from}.shared_expert`, to, '_shexp', sharedSize),
    ]
    return [weight(`${from}.gate`, `${to}.ffn_gate_inp`, [count, width]), ...routed.flat(), ...(shared || [])]
  }
  const layer = (from: string, to: string) => [
    norm(`${from}.input_layernorm`, `${to}.attn_norm`),
    weight(`${from}.self_attn.q_proj`, `${to}.attn_q`, [heads * headSize, width], rotaryRows),
    weight(`${from}.self_attn.k_proj`, `${to}.attn_k`, [kvHeads * headSize, width], rotaryRows),
    weight(`${from}.self_attn.v_proj`, `${to}.attn_v`, [kvHeads * headSize, width]),
    weight(`${from}.self_attn.o_proj`, `${to}.attn_output`, [width, heads * headSize]),
    ...biased.map(([part, count]) => ({
      from: `${from}.self_attn.${part}_proj.bias`,
      to: `${to}.attn_${part}.bias`,
      shape: [count * headSize],
    })),
    ...Object.entries(layout.norms).map(([source, target]) => norm(`${from}.${source}`, `${to}.${target}`)),
    ...feedForward(`${from}.mlp`, to),
  ]
  const layers = Array.from({ length: config.num_hidden_layers }, (_, n) => layer(`model.layers.${n}`, `blk.${n}`))

  const settings: Metadata = {
    vocab_size: u32(vocabulary),
    block_count: u32(layers.length),
    context_length: u32(contextLength),
    embedding_length: u32(width),
    feed_forward_length: u32(inner),
    'attention.head_count': u32(heads),
    'attention.head_count_kv': u32(kvHeads),
    'attention.key_length': u32(headSize),
    'attention.value_length': u32(headSize),
    'attention.layer_norm_rms_epsilon': f32(config.rms_norm_eps),
    ...layout.metadata,
  }

  return {
    metadata: {
      'general.architecture': text(layout.architecture),
      ...Object.fromEntries(Object.entries(settings).map(([key, value]) => [`${layout.architecture}.${key}`, value])),
      ...rope.metadata,
    },
    vocabularySize: vocabulary,
    tensors: [
      weight('model.embed_tokens', 'token_embd', [vocabulary, width]),
      ...layers.flat(),
      norm('model.norm', 'output_norm'),
      ...(config.tie_word_embeddings ? [] : [weight('lm_head', 'output', [vocabulary, width])]),
    ],
    computed: rope.computed,
    tied: config.tie_word_embeddings ? { 'lm_head.weight': 'model.embed_tokens.weight' } : {},
    ignored: /\.rotary_emb\.inv_freq$/,
  }
}
