/** LFM2 and LFM2.5, without experts. */
import { z } from 'zod'
import { parse } from '../../convert/folder'
import type { Plan } from '../../convert/plan'
import type { Family } from '../family'
import { MLP_NAMES, planLayers, readLfm2 } from './shared'

const architecture = 'lfm2'

const Config = z.object({
  intermediate_size: z.int().default(12_288),
  block_ff_dim: z.int().nullish(),
  block_auto_adjust_ff_dim: z.boolean().default(true),
  block_ffn_dim_multiplier: z.number().nullable().default(1),
  block_multiple_of: z.int().min(1).default(256),
})

/** config.json gives the size of an MLP without a gate. A gated one has three matrices, so it takes two thirds. */
function innerSize(fields: object): number {
  const config = parse('config.json', Config, fields)
  const { block_ffn_dim_multiplier: multiplier, block_multiple_of: multiple } = config
  const declared = config.block_ff_dim ?? config.intermediate_size
  if (!config.block_auto_adjust_ff_dim) return declared
  const gated = Math.floor((2 * declared) / 3)
  return multiplier === null ? gated : multiple * Math.ceil(Math.floor(multiplier * gated) / multiple)
}

function plan(fields: object): Plan {
  return planLayers(
    { ...fields, intermediate_size: innerSize(fields) },
    { architecture, feedForward: (planner) => planner.mlp(MLP_NAMES) },
  )
}

export const lfm2: Family = {
  architecture,
  brands: ['LFM2'],
  readSpec: (gguf) => readLfm2(gguf),
  huggingFace: [
    {
      modelType: 'lfm2',
      className: 'Lfm2ForCausalLM',
      wrappers: [{ modelType: 'lfm2_vl', className: 'Lfm2VlForConditionalGeneration' }],
      builtIn: true,
      plan,
    },
  ],
}
