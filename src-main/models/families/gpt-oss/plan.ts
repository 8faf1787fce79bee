/** Plans the conversion of gpt-oss, whose experts are stored in MXFP4, as they were published, or in floats. */
import { z } from 'zod'
import { expertsMetadata, planDecoder } from '../../convert/decoder'
import { MXFP4_BYTES, MXFP4_VALUES } from '../../convert/expert-stacks'
import { faulty, parse, unsupported } from '../../convert/folder'
import type { LayerPlanner } from '../../convert/layer-planner'
import { type Plan, type PlannedTensor, u32 } from '../../convert/plan'
import { planRope } from '../../convert/rope'
import { slidingPeriod } from '../../convert/sliding'
import { SWIGLU_ALPHA, SWIGLU_LIMIT } from './experts'

export const architecture = 'gpt-oss'
export const SLIDING_PERIOD = 2

const DEFAULT_ROPE = { rope_type: 'yarn', factor: 32, original_max_position_embeddings: 4096 }

/** The defaults are those of transformers' GptOssConfig. */
const Config = z.looseObject({
  intermediate_size: z.int32().min(1),
  head_dim: z.int().min(2).max(4096).default(64),
  num_key_value_heads: z.int().nullable().default(8),
  num_local_experts: z.int().min(2).max(1024).default(128),
  num_experts_per_tok: z.int().min(1).default(4),
  max_position_embeddings: z.int32().min(1).default(131_072),
  rms_norm_eps: z.number().default(1e-5),
  rope_theta: z.number().default(150_000),
  sliding_window: z.int32().min(1).default(128),
  layer_types: z.array(z.string()).nullish(),
  swiglu_alpha: z.number().default(SWIGLU_ALPHA),
  swiglu_limit: z.number().default(SWIGLU_LIMIT),
  attention_bias: z.boolean().default(true),
  tie_word_embeddings: z.boolean().default(false),
})

function experts({ sizes: { width, inner }, tensor }: LayerPlanner, count: number, isMxfp4: boolean): PlannedTensor[] {
  if (isMxfp4 && (width % MXFP4_VALUES !== 0 || inner % MXFP4_VALUES !== 0))
    throw faulty(`config.json gives MXFP4 experts a size that is not a multiple of ${MXFP4_VALUES}`)

  /** A part has every `step`th output of its parameter, from `start` on. */
  function part(name: string, parameter: string, [inputs, rows]: [number, number], start = 0, step = 1) {
    const [from, to] = [`mlp.experts.${parameter}`, `ffn_${name}_exps`]
    const outputs = Int32Array.from({ length: rows }, (_, row) => start + step * row)
    const changes = { reshaped: [count, rows, inputs], stack: { outputs } }
    const bias = { reshaped: [count, rows], stack: { outputs }, isWide: true }
    const biases = tensor(`${from}_bias`, `${to}.bias`, [count, step * rows], bias)
    if (!isMxfp4) return [tensor(from, `${to}.weight`, [count, inputs, step * rows], changes), biases]
    const shape = [count, step * rows, inputs / MXFP4_VALUES, MXFP4_BYTES]
    const blocks = tensor(`${from}_blocks`, `${to}.weight`, shape, changes)
    return [{ ...blocks, stack: { outputs, scales: blocks.from.replace(/blocks$/, 'scales') } }, biases]
  }
  return [
    ...part('gate', 'gate_up_proj', [width, inner], 0, 2),
    ...part('up', 'gate_up_proj', [width, inner], 1, 2),
    ...part('down', 'down_proj', [inner, width]),
  ]
}

export function planGptOss(fields: object): Plan {
  const config = parse('config.json', Config, fields)
  const { num_local_experts: count, num_experts_per_tok: used } = config
  if (config.swiglu_alpha !== SWIGLU_ALPHA || config.swiglu_limit !== SWIGLU_LIMIT)
    throw unsupported(`its swiglu_alpha and swiglu_limit are not ${SWIGLU_ALPHA} and ${SWIGLU_LIMIT}, as in llama.cpp`)
  if (!config.attention_bias) throw unsupported('it is a gpt-oss whose attention has no biases')
  if (config.tie_word_embeddings) throw unsupported('it has no output layer of its own')

  function layer(planner: LayerPlanner): PlannedTensor[] {
    const { sizes, tensor, norm } = planner
    return [
      norm('input_layernorm', 'attn_norm'),
      ...planner.attention({ biases: true }),
      tensor('self_attn.o_proj.bias', 'attn_output.bias', [sizes.width]),
      tensor('self_attn.sinks', 'attn_sinks.weight', [sizes.heads]),
      norm('post_attention_layernorm', 'post_attention_norm'),
      planner.router('mlp.router', 'ffn_gate_inp', count),
      tensor('mlp.router.bias', 'ffn_gate_inp.bias', [count]),
      ...experts(planner, count, Boolean(config.quantization_config)),
    ]
  }

  const scaled = (config.rope_parameters ?? config.rope_scaling) ? config : { ...config, rope_scaling: DEFAULT_ROPE }
  const rope = planRope(scaled, architecture, config.head_dim, { roundsYarnRamp: true })
  const metadata = {
    ...expertsMetadata(count, used, config.intermediate_size),
    'attention.sliding_window': u32(config.sliding_window),
    'attention.sliding_window_pattern': u32(slidingPeriod(config.layer_types, SLIDING_PERIOD)),
  }
  // The shared plan refuses biases, and cuts the context to a window, since most architectures have neither in GGUF.
  const plain = { ...config, attention_bias: false, sliding_window: null }
  return planDecoder(plain, { architecture, activations: ['silu'], layer, rope, metadata })
}
