/** The decoder of Qwen2.5-VL. */
import { z } from 'zod'
import { planDecoder } from '../../convert/decoder'
import { parse } from '../../convert/folder'
import type { Plan } from '../../convert/plan'
import type { Family } from '../family'
import { withSections } from './sections'
import { seeingDecoder } from './seeing-decoder'
import { qwen2Layout, qwen2Traits, withDefaults } from './shared'

const architecture = 'qwen2vl'

/** Older configs give "mrope" as the type of scaling, by which they mean none. */
const Kind = z
  .string()
  .transform((kind) => (kind === 'mrope' ? 'default' : kind))
  .nullish()
const Scaling = z.looseObject({ type: Kind, rope_type: Kind }).nullish()

/** The defaults are those of transformers. */
const Config = z.looseObject({
  num_key_value_heads: z.int().nullable().default(8),
  rms_norm_eps: z.number().default(1e-5),
  rope_theta: z.number().default(1_000_000),
  rope_scaling: Scaling,
  rope_parameters: Scaling,
})

function plan(fields: object): Plan {
  const decoder = planDecoder(withDefaults(parse('config.json', Config, fields)), { architecture, ...qwen2Layout })
  return withSections(decoder, fields, { order: 'consecutive', counts: [16, 24, 24] })
}

export const qwen2vl: Family = {
  architecture,
  brands: ['Qwen'],
  readSpec: (gguf) => seeingDecoder(gguf, qwen2Traits, 'consecutive'),
  huggingFace: [
    {
      modelType: 'qwen2_5_vl_text',
      className: 'Qwen2_5_VLTextModel',
      wrappers: [{ modelType: 'qwen2_5_vl', className: 'Qwen2_5_VLForConditionalGeneration', mayBeFlat: true }],
      plan,
    },
  ],
}
