/** Qwen3.5 with experts. Every token also goes through one shared expert. */
import { z } from 'zod'
import type { Gguf } from '../../../formats/gguf'
import { expertsMetadata } from '../../convert/decoder'
import { parse } from '../../convert/folder'
import { type Plan, u32 } from '../../convert/plan'
import { UnsupportedFeature } from '../../layers/settings'
import type { ModelSpec } from '../../model-spec'
import type { Family } from '../family'
import { qwenExperts } from '../qwen/experts'
import { planQwen35 } from './plan'
import { readQwen35 } from './read'

const architecture = 'qwen35moe'

function readSpec(gguf: Gguf): ModelSpec {
  if (gguf.tensors.has('blk.0.ffn_gate_up_exps.weight'))
    throw new UnsupportedFeature("its experts' gate and up matrices joined")
  // PEFT drops the factors of this family's routed experts as it loads an adapter, so LoRA leaves them alone.
  return readQwen35(gguf, qwenExperts(gguf, { shared: true, renormalises: true, isAdaptable: false }))
}

/** The defaults are those of transformers. */
const Config = z.object({
  num_key_value_heads: z.int().default(2),
  num_experts: z.int().min(2).max(1024).default(256),
  num_experts_per_tok: z.int().min(1).default(8),
  moe_intermediate_size: z.int32().min(1).default(512),
  shared_expert_intermediate_size: z.int32().min(1).default(512),
})

function plan(fields: object): Plan {
  const config = parse('config.json', Config, fields)
  const { num_experts: count, num_experts_per_tok: used, moe_intermediate_size: inner } = config
  const shared = config.shared_expert_intermediate_size
  return planQwen35(
    { ...fields, ...config, intermediate_size: shared },
    {
      architecture,
      feedForward: (planner) => [...planner.experts(count, { inner }), ...planner.sharedExpert(shared)],
      metadata: {
        ...expertsMetadata(count, used, inner),
        expert_shared_feed_forward_length: u32(shared),
      },
    },
  )
}

export const qwen35moe: Family = {
  architecture,
  brands: ['Qwen'],
  readSpec,
  huggingFace: [
    {
      modelType: 'qwen3_5_moe_text',
      className: 'Qwen3_5MoeForCausalLM',
      wrappers: [{ modelType: 'qwen3_5_moe', className: 'Qwen3_5MoeForConditionalGeneration' }],
      plan,
    },
  ],
}
