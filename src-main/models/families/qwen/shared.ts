/** What the Qwen families share. Each generation has a dense form and a mixture of experts. */
import { z } from 'zod'
import { expertsMetadata, type Layout, qkNorms, usualNorms } from '../../convert/decoder'
import { parse, unsupported } from '../../convert/folder'
import { u32 } from '../../convert/plan'
import type { Traits } from '../../layers/traits'

export const qwen2Traits: Traits = { pairs: 'halves', gate: 'swiglu', qkvBiases: true }
export const qwen3Traits: Traits = { pairs: 'halves', gate: 'swiglu', qkNorms: true }

const activations = ['silu', 'swish']
export const qwen2Layout = { activations, qkvBiases: true, norms: usualNorms }
export const qwen3Layout = { activations, norms: { ...usualNorms, ...qkNorms } }

/** Adds transformers' defaults for Qwen. Many configs state a sliding window that `use_sliding_window` turns off. */
export function withDefaults(fields: object): object {
  const slides = 'use_sliding_window' in fields && fields.use_sliding_window === true
  return { max_position_embeddings: 32768, sliding_window: 4096, ...fields, ...(!slides && { sliding_window: null }) }
}

const Experts = z.object({
  num_experts: z.int().min(2).max(1024).optional(),
  /** transformers 5 writes this in place of `num_experts` for Qwen 3. */
  num_local_experts: z.int().min(2).max(1024).optional(),
  num_experts_per_tok: z.int().min(1),
  moe_intermediate_size: z.int32().min(1),
  shared_expert_intermediate_size: z.int32().min(1).default(5632),
  norm_topk_prob: z.boolean().default(false),
  decoder_sparse_step: z.int().default(1),
  mlp_only_layers: z.array(z.int()).nullish(),
  tie_word_embeddings: z.boolean().default(false),
})

/**
 * The part of a layout that describes a mixture of experts. GGUF has no keys for two choices, which llama.cpp fixes by
 * architecture: only Qwen 2 has a shared expert, and only Qwen 3 renormalises the weights of the chosen experts.
 */
export function expertsLayout(fields: object, generation: 2 | 3): Pick<Layout, 'experts' | 'metadata'> {
  const config = parse('config.json', Experts, fields)
  if (config.decoder_sparse_step !== 1 || config.mlp_only_layers?.length)
    throw unsupported('some layers have no experts')
  if (config.norm_topk_prob !== (generation === 3)) throw unsupported(`its norm_topk_prob is ${config.norm_topk_prob}`)
  if (generation === 2 && config.tie_word_embeddings) throw unsupported('it has no output layer of its own')
  const count = config.num_experts ?? config.num_local_experts ?? { 2: 60, 3: 128 }[generation]
  const sharedSize = generation === 2 ? config.shared_expert_intermediate_size : undefined
  return {
    experts: { count, size: config.moe_intermediate_size, sharedSize },
    metadata: {
      ...expertsMetadata(count, config.num_experts_per_tok, config.moe_intermediate_size),
      ...(sharedSize && { expert_shared_feed_forward_length: u32(sharedSize) }),
    },
  }
}
