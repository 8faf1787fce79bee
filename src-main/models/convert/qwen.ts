import { headNorms, planDecoder, usualNorms } from './decoder'
import type { Plan } from './plan'

const activations = ['silu', 'swish']

/** A window is often stated and switched off. */
function withDefaults(fields: object): object {
  const slides = 'use_sliding_window' in fields && fields.use_sliding_window === true
  return { max_position_embeddings: 32768, sliding_window: 4096, ...fields, ...(!slides && { sliding_window: null }) }
}

export function planQwen2(fields: object): Plan {
  return planDecoder(withDefaults(fields), { name: 'qwen2', activations, biases: true, norms: usualNorms })
}

export function planQwen3(fields: object): Plan {
  const norms = { ...usualNorms, ...headNorms }
  return planDecoder({ head_dim: 128, ...withDefaults(fields) }, { name: 'qwen3', activations, norms })
}
