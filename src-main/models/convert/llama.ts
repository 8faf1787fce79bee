import { z } from 'zod'
import { faulty, parse, unsupported } from './folder'
import { f32, type Plan, type PlannedTensor, text, u32 } from './plan'
import { planRope } from './rope'

const Size = z
  .int()
  .min(1)
  .max(2 ** 22)

/** The defaults are those of transformers' LlamaConfig. */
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

export function planLlama(fields: object): Plan {
  const config = parse('config.json', Config, fields)
  if (config.attention_bias || config.mlp_bias) throw unsupported('its linear layers have biases')
  if (!['silu', 'swish'].includes(config.hidden_act)) throw unsupported(`its activation is "${config.hidden_act}"`)

  const { vocab_size: vocabulary, hidden_size: width, intermediate_size: inner, num_attention_heads: heads } = config
  const kvHeads = config.num_key_value_heads ?? heads
  const headSize = config.head_dim ?? Math.floor(width / heads)
  if (heads % kvHeads !== 0) throw faulty(`config.json shares ${kvHeads} KV heads among ${heads} heads`)
  if (headSize % 2 !== 0) throw faulty(`config.json gives heads an odd size, ${headSize}`)
  const rope = planRope(fields, 'llama', headSize)
  // llama.cpp attends to everything, which equals a sliding window only as far as the window reaches.
  const contextLength = Math.min(config.max_position_embeddings, config.sliding_window ?? Infinity)

  const weight = (from: string, to: string, shape: number[], rotaryRows?: number): PlannedTensor => ({
    from: `${from}.weight`,
    to: `${to}.weight`,
    shape,
    rotaryRows,
  })
  const layer = (from: string, to: string) => [
    weight(`${from}.input_layernorm`, `${to}.attn_norm`, [width]),
    weight(`${from}.self_attn.q_proj`, `${to}.attn_q`, [heads * headSize, width], headSize),
    weight(`${from}.self_attn.k_proj`, `${to}.attn_k`, [kvHeads * headSize, width], headSize),
    weight(`${from}.self_attn.v_proj`, `${to}.attn_v`, [kvHeads * headSize, width]),
    weight(`${from}.self_attn.o_proj`, `${to}.attn_output`, [width, heads * headSize]),
    weight(`${from}.post_attention_layernorm`, `${to}.ffn_norm`, [width]),
    weight(`${from}.mlp.gate_proj`, `${to}.ffn_gate`, [inner, width]),
    weight(`${from}.mlp.up_proj`, `${to}.ffn_up`, [inner, width]),
    weight(`${from}.mlp.down_proj`, `${to}.ffn_down`, [width, inner]),
  ]
  const layers = Array.from({ length: config.num_hidden_layers }, (_, n) => layer(`model.layers.${n}`, `blk.${n}`))

  return {
    metadata: {
      'general.architecture': text('llama'),
      'llama.vocab_size': u32(vocabulary),
      'llama.block_count': u32(layers.length),
      'llama.context_length': u32(contextLength),
      'llama.embedding_length': u32(width),
      'llama.feed_forward_length': u32(inner),
      'llama.attention.head_count': u32(heads),
      'llama.attention.head_count_kv': u32(kvHeads),
      'llama.attention.key_length': u32(headSize),
      'llama.attention.value_length': u32(headSize),
      'llama.attention.layer_norm_rms_epsilon': f32(config.rms_norm_eps),
      ...rope.metadata,
    },
    vocabularySize: vocabulary,
    tensors: [
      weight('model.embed_tokens', 'token_embd', [vocabulary, width]),
      ...layers.flat(),
      weight('model.norm', 'output_norm', [width]),
      ...(config.tie_word_embeddings ? [] : [weight('lm_head', 'output', [vocabulary, width])]),
    ],
    computed: rope.computed,
    tied: config.tie_word_embeddings ? { 'lm_head.weight': 'model.embed_tokens.weight' } : {},
    ignored: /\.rotary_emb\.inv_freq$/,
  }
}
