/** Plans the conversion of Gemma 4's text model. Unlike earlier Gemmas, it stores its norms without an offset. */
import { z } from 'zod'
import { expertsMetadata, planDecoder } from '../../convert/decoder'
import { faulty, parse, unsupported } from '../../convert/folder'
import { type LayerPlanner, normOf, weightOf } from '../../convert/layer-planner'
import { bool, f32, i32, type Plan, type PlannedTensor, u32 } from '../../convert/plan'
import { Positive, sandwichNorms } from '../gemma/shared'
import { ROPE_FACTORS } from './attention'
import { DEFAULT_LOCAL_BASE, keySources } from './sizes'

const Size = z.int32().min(1)
const HeadSize = z.int().min(2).max(4096).multipleOf(2)
const Rope = z.object({
  rope_type: z.string().default('default'),
  rope_theta: Positive,
  partial_rotary_factor: Positive.max(1).default(1),
  factor: Positive.default(1),
})

/** The defaults are those of transformers' Gemma4TextConfig. */
const Config = z.object({
  vocab_size: Size.default(262_144),
  hidden_size: Size,
  intermediate_size: Size,
  num_hidden_layers: z.int().min(1).max(512),
  num_attention_heads: Size.default(8),
  num_key_value_heads: Size.default(4),
  head_dim: HeadSize.default(256),
  global_head_dim: HeadSize.default(512),
  num_global_key_value_heads: Size.nullish(),
  /** Later versions of transformers write the two sizes above here, for each layer with full attention. */
  per_layer_config: z
    .record(z.string(), z.strictObject({ head_dim: HeadSize.optional(), num_key_value_heads: Size.optional() }))
    .nullish(),
  hidden_activation: z.string().default('gelu_pytorch_tanh'),
  sliding_window: Size.default(512),
  layer_types: z.array(z.enum(['sliding_attention', 'full_attention'])).nullish(),
  rope_parameters: z.object({ sliding_attention: Rope, full_attention: Rope }).nullish(),
  final_logit_softcapping: Positive.nullish(),
  use_bidirectional_attention: z.string().nullish(),
  vocab_size_per_layer_input: z.int().default(262_144),
  hidden_size_per_layer_input: z.int32().min(0).nullable().default(256),
  attention_k_eq_v: z.boolean().default(false),
  num_kv_shared_layers: z.int().min(0).default(0),
  use_double_wide_mlp: z.boolean().default(false),
  enable_moe_block: z.boolean().default(false),
})
type Config = z.infer<typeof Config>

const Experts = z.object({ num_experts: z.int().min(2).max(1024), top_k_experts: Size, moe_intermediate_size: Size })

const DEFAULT_ROPE = {
  sliding_attention: Rope.parse({ rope_theta: DEFAULT_LOCAL_BASE }),
  full_attention: Rope.parse({ rope_type: 'proportional', partial_rotary_factor: 0.25, rope_theta: 1e6 }),
}
/** The divisor that stops a pair from turning, as llama.cpp's converter writes it. */
const UNROTATED = 1e30

/** Whether each layer has a sliding window. transformers gives the last one full attention, whatever the list says. */
function slidingLayers({ layer_types: types, num_hidden_layers: length }: Config): boolean[] {
  if (types && types.length !== length) throw faulty(`config.json lists ${types.length} types for ${length} layers`)
  const slides = (index: number) => (types ? types[index] === 'sliding_attention' : (index + 1) % 6 !== 0)
  return Array.from({ length }, (_, index) => index < length - 1 && slides(index))
}

function headsOfLayers(config: Config, slides: boolean[]): { headSize: number; kvHeads: number }[] {
  const { per_layer_config: listed, head_dim, num_key_value_heads } = config
  const overrides = new Map(Object.entries(listed ?? {}).map(([index, fields]) => [Number(index), fields]))
  const global = {
    head_dim: config.global_head_dim,
    num_key_value_heads: config.attention_k_eq_v ? config.num_global_key_value_heads : undefined,
  }
  const layers = slides.map((isSliding, index) => {
    const own = listed ? overrides.get(index) : isSliding ? undefined : global
    return { headSize: own?.head_dim ?? head_dim, kvHeads: own?.num_key_value_heads ?? num_key_value_heads }
  })
  if (layers.some(({ headSize }, index) => headSize !== (slides[index] ? head_dim : layers.at(-1)!.headSize)))
    throw unsupported('layers of one kind have heads of different sizes')
  return layers
}

function planRope({ rope_parameters, head_dim }: Config, fullHeadSize: number): Pick<Plan, 'metadata' | 'computed'> {
  const { sliding_attention: local, full_attention: full } = rope_parameters ?? DEFAULT_ROPE
  if (local.rope_type !== 'default') throw unsupported('its sliding windows have RoPE scaling')
  if (full.rope_type !== 'proportional') throw unsupported(`its RoPE is of type "${full.rope_type}"`)
  const rotated = Math.floor((full.partial_rotary_factor * fullHeadSize) / 2)
  const divisor = (_: unknown, pair: number) => (pair < rotated ? full.factor : UNROTATED)
  return {
    metadata: {
      'gemma4.rope.dimension_count': u32(fullHeadSize),
      'gemma4.rope.dimension_count_swa': u32(head_dim),
      'gemma4.rope.freq_base': f32(full.rope_theta),
      'gemma4.rope.freq_base_swa': f32(local.rope_theta),
    },
    computed: { [ROPE_FACTORS]: Float32Array.from({ length: fullHeadSize / 2 }, divisor) },
  }
}

function planExperts({ tensor, norm, router, sizes }: LayerPlanner, experts: z.infer<typeof Experts>): PlannedTensor[] {
  const { num_experts: count, moe_intermediate_size: inner } = experts
  return [
    router('router.proj', 'ffn_gate_inp', count),
    tensor('router.scale', 'ffn_gate_inp.scale', [sizes.width]),
    tensor('router.per_expert_scale', 'ffn_down_exps.scale', [count]),
    tensor('experts.gate_up_proj', 'ffn_gate_up_exps.weight', [count, 2 * inner, sizes.width]),
    tensor('experts.down_proj', 'ffn_down_exps.weight', [count, sizes.width, inner]),
    norm('pre_feedforward_layernorm_2', 'pre_ffw_norm_2'),
    norm('post_feedforward_layernorm_1', 'post_ffw_norm_1'),
    norm('post_feedforward_layernorm_2', 'post_ffw_norm_2'),
  ]
}

function planPerLayerInputs(config: Config, size: number) {
  const { vocab_size: vocabulary, hidden_size: width, num_hidden_layers: layers } = config
  if (config.vocab_size_per_layer_input !== vocabulary)
    throw unsupported('its per-layer embeddings have a vocabulary of their own')
  const inLayer = ({ weight, norm }: LayerPlanner) => [
    weight('per_layer_input_gate', 'inp_gate', [size, width]),
    weight('per_layer_projection', 'proj', [width, size]),
    norm('post_per_layer_input_norm', 'post_norm'),
  ]
  const once = [
    weightOf('model.embed_tokens_per_layer', 'per_layer_token_embd', [vocabulary, layers * size]),
    weightOf('model.per_layer_model_projection', 'per_layer_model_proj', [layers * size, width]),
    normOf('model.per_layer_projection_norm', 'per_layer_proj_norm', size),
  ]
  return { once, layer: inLayer }
}

export function planGemma4(fields: object): Plan {
  const config = parse('config.json', Config, fields)
  // With "vision", only the tokens of a picture look ahead.
  if (config.use_bidirectional_attention === 'all') throw unsupported('its attention looks ahead')
  const slides = slidingLayers(config)
  const sources = keySources(slides, config.num_kv_shared_layers)
  if (!sources) throw unsupported('its layers share keys in a pattern that GGUF cannot express')
  const heads = headsOfLayers(config, slides)
  const fullHeadSize = heads.at(-1)!.headSize
  const inners = sources.map((from, at) => config.intermediate_size * (config.use_double_wide_mlp && from < at ? 2 : 1))
  const experts = config.enable_moe_block ? parse('config.json', Experts, fields) : undefined
  const inputSize = config.hidden_size_per_layer_input ?? 0
  const perLayer = inputSize > 0 ? planPerLayerInputs(config, inputSize) : undefined

  function layer(planner: LayerPlanner): PlannedTensor[] {
    const { index, norm } = planner
    const { headSize } = heads[index]!
    const lacks = sources![index] !== index ? ['k', 'v'] : config.attention_k_eq_v && !slides[index] ? ['v'] : []
    const attention = [
      ...planner.attention(heads[index]),
      ...['q', 'k'].map((part) => norm(`self_attn.${part}_norm`, `attn_${part}_norm`, headSize)),
    ]
    return [
      norm('input_layernorm', 'attn_norm'),
      ...attention.filter(({ from }) => !lacks.some((part) => from.includes(`.self_attn.${part}_`))),
      ...Object.entries(sandwichNorms).map(([from, to]) => norm(from, to)),
      ...planner.mlp({ inner: inners[index]! }),
      ...(experts ? planExperts(planner, experts) : []),
      ...(perLayer?.layer(planner) ?? []),
      planner.tensor('layer_scalar', 'layer_output_scale.weight', [1]),
    ]
  }

  const defaults = { tie_word_embeddings: true, max_position_embeddings: 131_072 }
  const plan = planDecoder(
    { ...defaults, ...fields, ...config, hidden_act: config.hidden_activation, sliding_window: null },
    {
      ...{ architecture: 'gemma4', activations: ['gelu_pytorch_tanh'], layer, tensors: perLayer?.once ?? [] },
      rope: planRope(config, fullHeadSize),
      metadata: {
        feed_forward_length: u32(inners),
        embedding_length_per_layer_input: u32(inputSize),
        final_logit_softcapping: f32(config.final_logit_softcapping ?? 0),
        // Ollama reads this list only if it is signed, as llama.cpp's converter writes it.
        'attention.head_count_kv': i32(heads.map(({ kvHeads }) => kvHeads)),
        'attention.key_length': u32(fullHeadSize),
        'attention.value_length': u32(fullHeadSize),
        'attention.key_length_swa': u32(config.head_dim),
        'attention.value_length_swa': u32(config.head_dim),
        'attention.sliding_window': u32(config.sliding_window),
        'attention.sliding_window_pattern': bool(slides),
        'attention.shared_kv_layers': u32(config.num_kv_shared_layers),
        ...(experts && expertsMetadata(experts.num_experts, experts.top_k_experts, experts.moe_intermediate_size)),
      },
    },
  )
  // The published checkpoints hold key and value weights even for the layers that never use them.
  const sharing = sources.flatMap((source, index) => (source === index ? [] : [index])).join('|')
  return {
    ...plan,
    pieces: 'ranked',
    ignored: new RegExp(String.raw`^model\.layers\.(${sharing})\.self_attn\.[kv]_(proj|norm)\.weight$`),
  }
}

/** The text model of the sizes that have no separate encoders. It has neither per-layer embeddings nor experts. */
export function planGemma4Unified(fields: object): Plan {
  const defaults = { max_position_embeddings: 262_144, sliding_window: 1024 }
  return planGemma4({ ...defaults, ...fields, hidden_size_per_layer_input: 0, enable_moe_block: false })
}
