/** Plans the conversion of a decoder-only model. Each family describes how it differs in a `Layout`. */
import { z } from 'zod'
import { faulty, parse, unsupported } from './folder'
import { type LayerPlanner, layerPlanner, type LayerSizes, normOf, weightOf } from './layer-planner'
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
  /** Whether llama.cpp reads LongRoPE's factors for this architecture. */
  longRope?: boolean
  qkvBiases?: boolean
  /** Each layer's norms besides `input_layernorm`, from their names in transformers to those in GGUF. */
  norms?: Record<string, string>
  /** What transformers adds to each norm's weights at run time, such as Gemma's 1. GGUF stores the sum. */
  normOffset?: number
  /** `size` is each expert's intermediate size. `sharedSize` is given only if there is a shared expert. */
  experts?: { count: number; size: number; sharedSize?: number | undefined }
  /** Plans one layer, in a family whose layers are not all attention and an MLP under the usual names. */
  layer?(planner: LayerPlanner): PlannedTensor[]
  /** The last norm's names in transformers and in GGUF. */
  finalNorm?: [from: string, to: string]
  /** More tensors outside the layers. */
  tensors?: PlannedTensor[]
  /** RoPE's settings, in a family that reads them itself. */
  rope?: Pick<Plan, 'metadata' | 'computed'>
  /** More GGUF metadata, keyed without the `<architecture>.` prefix. A value may be a list with one for each layer. */
  metadata?: Metadata
}

export const usualNorms = { post_attention_layernorm: 'ffn_norm' }
export const qkNorms = { 'self_attn.q_norm': 'attn_q_norm', 'self_attn.k_norm': 'attn_k_norm' }

/** The keys of a mixture in which each token goes to `used` of `count` experts, each with `inner` hidden units. */
export function expertsMetadata(count: number, used: number, inner: number): Metadata {
  if (used > count) throw faulty(`config.json uses ${used} of ${count} experts`)
  return { expert_count: u32(count), expert_used_count: u32(used), expert_feed_forward_length: u32(inner) }
}

function usualLayer(planner: LayerPlanner, { qkvBiases, norms = {}, experts }: Layout): PlannedTensor[] {
  const { width, headSize } = planner.sizes
  return [
    planner.norm('input_layernorm', 'attn_norm'),
    ...planner.attention({ biases: qkvBiases }),
    ...Object.entries(norms).map(([from, to]) => planner.norm(from, to, /[qk]_norm$/.test(to) ? headSize : width)),
    ...(experts ? planner.experts(experts.count, { inner: experts.size }) : planner.mlp()),
    ...(experts?.sharedSize ? planner.sharedExpert(experts.sharedSize) : []),
  ]
}

export function planDecoder(fields: object, layout: Layout): Plan {
  const config = parse('config.json', Config, fields)
  if (config.attention_bias || config.mlp_bias) throw unsupported('its linear layers have biases')
  if (!layout.activations.includes(config.hidden_act)) throw unsupported(`its activation is "${config.hidden_act}"`)

  const { vocab_size: vocabulary, hidden_size: width, intermediate_size: inner, num_attention_heads: heads } = config
  const kvHeads = config.num_key_value_heads ?? heads
  const headSize = config.head_dim ?? Math.floor(width / heads)
  if (heads % kvHeads !== 0) throw faulty(`config.json shares ${kvHeads} KV heads among ${heads} heads`)
  if (headSize % 2 !== 0) throw faulty(`config.json gives heads an odd size, ${headSize}`)
  const rope =
    layout.rope ??
    planRope(fields, layout.architecture, headSize, { llama3: layout.interleaves, longRope: layout.longRope })
  // llama.cpp runs these models with full attention, which matches a sliding window only up to the window's length.
  const contextLength = Math.min(config.max_position_embeddings, config.sliding_window ?? Infinity)

  const sizes: LayerSizes = { width, inner, heads, kvHeads, headSize }
  const layers = Array.from({ length: config.num_hidden_layers }, (_, index) => {
    const planner = layerPlanner(index, sizes, layout)
    return layout.layer?.(planner) ?? usualLayer(planner, layout)
  })
  const [finalFrom, finalTo] = layout.finalNorm ?? ['model.norm', 'output_norm']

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
      weightOf('model.embed_tokens', 'token_embd', [vocabulary, width]),
      ...layers.flat(),
      ...(layout.tensors ?? []),
      normOf(finalFrom, finalTo, width, layout.normOffset),
      ...(config.tie_word_embeddings ? [] : [weightOf('lm_head', 'output', [vocabulary, width])]),
    ],
    computed: rope.computed,
    tied: config.tie_word_embeddings ? { 'lm_head.weight': 'model.embed_tokens.weight' } : {},
    ignored: /\.rotary_emb\.inv_freq$/,
  }
}
