import { planDecoder, usualNorms } from './decoder'
import type { Plan } from './plan'

export function planLlama(fields: object): Plan {
  return planDecoder(fields, { name: 'llama', activations: ['silu', 'swish'], interleaves: true, norms: usualNorms })
}
