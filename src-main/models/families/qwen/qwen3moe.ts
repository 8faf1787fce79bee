/** Qwen 3 with experts. */
import { planDecoder } from '../../convert/decoder'
import { decoder } from '../../layers/decoder'
import type { Family } from '../family'
import { qwenExperts } from './experts'
import { expertsLayout, qwen3Layout, qwen3Traits, withDefaults } from './shared'

const architecture = 'qwen3moe'

export const qwen3moe: Family = {
  architecture,
  brands: ['Qwen'],
  readSpec: (gguf) =>
    decoder(gguf, { ...qwen3Traits, feedForward: qwenExperts(gguf, { shared: false, renormalises: true }) }),
  huggingFace: [
    {
      modelType: 'qwen3_moe',
      className: 'Qwen3MoeForCausalLM',
      plan: (fields) =>
        planDecoder(withDefaults(fields), { architecture, ...qwen3Layout, ...expertsLayout(fields, 3) }),
    },
  ],
}
