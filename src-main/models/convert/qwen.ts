import { z } from 'zod'
import { headNorms, type Layout, planDecoder, usualNorms } from './decoder'
import { parse, unsupported } from './folder'
import { type Plan, u32 } from './plan'

const activations = ['silu', 'swish']

/** A window is often stated and switched off. */
function withDefaults(fields: object): object {
  const slides = 'use_sliding_window' in fields && fields.use_sliding_window === true
  return { max_position_embeddings: 32768, sliding_window: 4096, ...fields, ...(!slides && { sliding_window: null }) }
}

const Experts = z.object({
  num_experts: z.int().min(2).max(1024).optional(),
  /** As transformers 5 writes it for Qwen 3. */
  num_local_experts: z.int().min(2).max(1024).optional(),
  num_experts_per_tok: z.int().min(1),
  moe_intermediate_size: z.int32().min(1),
  shared_expert_intermediate_size: z.int32().min(1).default(5632),
  norm_topk_prob: z.boolean().default(false),
  decoder_sparse_step: z.int().default(1),
  mlp_only_layers: z.array(z.int()).nullish(),
  tie_word_embeddings: z.boolean().default(false),
})

/** GGUF ties the rest to the architecture: only Qwen 2 has a shared expert, and only Qwen 3 renormalises. */
function withExperts(fields: object, generation: 2 | 3): Pick<Layout, 'name' | 'experts' | 'metadata'> {
  const config = parse('config.json', Experts, fields)
  if (config.decoder_sparse_step !== 1 || config.mlp_only_layers?.length)
    throw unsupported('some layers have no experts')
  if (config.norm_topk_prob !== (generation === 3)) throw unsupported(`its norm_topk_prob is ${config.norm_topk_prob}`)
  if (generation === 2 && config.tie_word_embeddings) throw unsupported('it has no output layer of its own')
  const count = config.num_experts ?? config.num_local_experts ?? { 2: 60, 3: 128 }[generation]
  const sharedSize = generation === 2 ? config.shared_expert_intermediate_size : undefined
  return {
    name: `qwen${generation}moe`,
    experts: { count, size: config.moe_intermediate_size, sharedSize },
    metadata: {
      expert_count: u32(count),
      expert_used_count: u32(config.num_experts_per_tok),
      expert_feed_forward_length: u32(config.moe_intermediate_size),
      ...(sharedSize && { expert_shared_feed_forward_length: u32(sharedSize) }),
    },
  }
}

const qwen2 = { name: 'qwen2', activations, biases: true, norms: usualNorms }
const qwen3 = { name: 'qwen3', activations, norms: { ...usualNorms, ...headNorms } }

export const planQwen2 = (fields: object): Plan => planDecoder(withDefaults(fields), qwen2)
export const planQwen3 = (fields: object): Plan => planDecoder({ head_dim: 128, ...withDefaults(fields) }, qwen3)
export const planQwen2Moe = (fields: object): Plan =>
  planDecoder(withDefaults(fields), { ...qwen2, ...withExperts(fields, 2) })
export const planQwen3Moe = (fields: object): Plan =>
  planDecoder(withDefaults(fields), { ...qwen3, ...withExperts(fields, 3) })
