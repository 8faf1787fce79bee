/** Ministral 3: Llama, with YaRN and queries that grow with their position. Mistral Small 3's files have neither. */
import { z } from 'zod'
import type { Gguf } from '../../formats/gguf'
import { planDecoder, usualNorms } from '../convert/decoder'
import { parse } from '../convert/folder'
import { f32, type Plan, u32 } from '../convert/plan'
import { attention } from '../layers/attention'
import { decoder } from '../layers/decoder'
import { originalContext } from '../layers/rotation'
import type { ModelSpec } from '../model-spec'
import type { Family } from './family'

const architecture = 'mistral3'

function readSpec(gguf: Gguf): ModelSpec {
  const growth = gguf.number('mistral3.attention.temperature_scale')
  const period = growth && originalContext(gguf)
  const queryScale = period ? (position: number) => 1 + growth * Math.log1p(Math.floor(position / period)) : undefined
  const spec = decoder(gguf, {
    pairs: 'adjacent',
    gate: 'swiglu',
    attention: (usual) => attention({ ...usual, queryScale }),
  })
  // Every published size has a picture encoder.
  return { ...spec, hasVision: true }
}

const Config = z.object({
  rope_parameters: z.object({ llama_4_scaling_beta: z.number(), original_max_position_embeddings: z.int32().min(1) }),
})

function planMinistral3(fields: object): Plan {
  const rope = parse('config.json', Config, fields).rope_parameters
  const defaults = { head_dim: 128, num_key_value_heads: 8, max_position_embeddings: 262_144, rms_norm_eps: 1e-5 }
  const metadata = {
    'attention.temperature_scale': f32(rope.llama_4_scaling_beta),
    'rope.scaling.original_context_length': u32(rope.original_max_position_embeddings),
  }
  const layout = { architecture, activations: ['silu'], interleaves: true, norms: usualNorms, metadata }
  return planDecoder({ ...defaults, ...fields }, layout)
}

export const mistral3: Family = {
  architecture,
  brands: ['Mistral'],
  readSpec,
  huggingFace: [
    {
      modelType: 'ministral3',
      className: 'Ministral3ForCausalLM',
      wrappers: [{ modelType: 'mistral3', className: 'Mistral3ForConditionalGeneration' }],
      plan: planMinistral3,
    },
  ],
}
