/** Plans the conversion of a Qwen3.5 checkpoint. */
import { z } from 'zod'
import { MAX_TAPS } from '../../../tensor/convolution'
import { MAX_DELTA_SIZE } from '../../../tensor/delta-rule'
import { planDecoder, qkNorms } from '../../convert/decoder'
import { faulty, parse, unsupported } from '../../convert/folder'
import type { LayerPlanner } from '../../convert/layer-planner'
import { i32, type Metadata, type Plan, type PlannedTensor, u32 } from '../../convert/plan'
import { planRope } from '../../convert/rope'
import { withSections } from '../qwen/sections'
import { planDeltaNet } from './delta-net'

const Heads = z.int().min(1).max(1024)

/** The defaults are those of transformers. */
const Config = z.object({
  num_hidden_layers: z.int().min(1).max(512),
  head_dim: z.int().min(2).max(4096).default(256),
  max_position_embeddings: z.number().default(32_768),
  partial_rotary_factor: z.number().default(0.25),
  layer_types: z.array(z.string()).nullish(),
  full_attention_interval: z.int32().min(1).default(4),
  linear_conv_kernel_dim: z.int().min(2).max(MAX_TAPS).default(4),
  linear_key_head_dim: z.int().min(1).max(MAX_DELTA_SIZE).default(128),
  linear_value_head_dim: z.int().default(128),
  linear_num_key_heads: Heads.default(16),
  linear_num_value_heads: Heads.default(32),
})
type Config = z.infer<typeof Config>

/** Every so many layers, one is attention. */
function attentionInterval({ layer_types: types, num_hidden_layers: count, full_attention_interval }: Config): number {
  if (!types) return full_attention_interval
  if (types.length !== count) throw faulty(`config.json lists the types of ${types.length} of its ${count} layers`)
  const interval = types.indexOf('full_attention') + 1 || count + 1
  const odd = types.findIndex(
    (type, index) => type !== ((index + 1) % interval ? 'linear_attention' : 'full_attention'),
  )
  if (odd >= 0) throw unsupported(`its layer ${odd}, of type "${types[odd]}", breaks the pattern of the others`)
  return interval
}

interface Variant {
  architecture: string
  feedForward: (planner: LayerPlanner) => PlannedTensor[]
  metadata?: Metadata | undefined
}

export function planQwen35(fields: object, { architecture, feedForward, metadata }: Variant): Plan {
  const config = parse('config.json', Config, fields)
  const { linear_num_value_heads: heads, linear_num_key_heads: keyHeads, linear_key_head_dim: size } = config
  if (heads % keyHeads !== 0) throw faulty(`config.json shares ${keyHeads} key heads among ${heads} value heads`)
  if (config.linear_value_head_dim !== size) throw unsupported('its linear attention has keys and values of two sizes')
  const [interval, taps] = [attentionInterval(config), config.linear_conv_kernel_dim]

  const withDefaults = { num_key_value_heads: 4, ...fields, ...config, sliding_window: null }
  const rope = planRope(withDefaults, architecture, config.head_dim, { partial: true })

  function mixer(planner: LayerPlanner): PlannedTensor[] {
    const { width, headSize } = planner.sizes
    if ((planner.index + 1) % interval) return planDeltaNet(planner, { width, heads, keyHeads, size, taps })
    const [query, ...others] = planner.attention()
    const norms = Object.entries(qkNorms).map(([from, to]) => planner.norm(from, to, headSize))
    // The query's matrix also gives the gate.
    return [{ ...query!, shape: [2 * query!.shape[0]!, width] }, ...others, ...norms]
  }

  const plan = planDecoder(withDefaults, {
    ...{ architecture, rope, activations: ['silu', 'swish'], normOffset: 1 },
    layer: (planner) => [
      planner.norm('input_layernorm', 'attn_norm'),
      ...mixer(planner),
      planner.norm('post_attention_layernorm', 'post_attention_norm'),
      ...feedForward(planner),
    ],
    metadata: {
      full_attention_interval: u32(interval),
      // `withSections` fills this in. The order of the keys decides the file's hash, by which its runs know it.
      'rope.dimension_sections': i32([]),
      'ssm.conv_kernel': u32(taps),
      'ssm.state_size': u32(size),
      'ssm.group_count': u32(keyHeads),
      'ssm.time_step_rank': u32(heads),
      'ssm.inner_size': u32(heads * size),
      ...metadata,
    },
  })
  return withSections(plan, fields, { order: 'interleaved', counts: [11, 11, 10] })
}
