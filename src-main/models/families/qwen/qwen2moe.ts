/** Qwen 1.5 and 2 with experts. Every token also goes through one shared expert. */
import { planDecoder } from '../../convert/decoder'
import { decoder } from '../../layers/decoder'
import type { Family } from '../family'
import { qwenExperts } from './experts'
import { expertsLayout, qwen2Layout, qwen2Traits, withDefaults } from './shared'

const architecture = 'qwen2moe'

export const qwen2moe: Family = {
  architecture,
  brands: ['Qwen'],
  readSpec: (gguf) =>
    decoder(gguf, { ...qwen2Traits, feedForward: qwenExperts(gguf, { shared: true, renormalises: false }) }),
  huggingFace: [
    {
      modelType: 'qwen2_moe',
      className: 'Qwen2MoeForCausalLM',
      plan: (fields) =>
        planDecoder(withDefaults(fields), { architecture, ...qwen2Layout, ...expertsLayout(fields, 2) }),
    },
  ],
}
