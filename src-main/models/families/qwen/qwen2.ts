/** Qwen 1.5, 2 and 2.5, without experts. */
import { planDecoder } from '../../convert/decoder'
import { decoder } from '../../layers/decoder'
import type { Family } from '../family'
import { minicpmWrapper } from '../minicpm'
import { qwen2Layout, qwen2Traits, withDefaults } from './shared'

const architecture = 'qwen2'

export const qwen2: Family = {
  architecture,
  brands: ['Qwen'],
  readSpec: (gguf) => decoder(gguf, qwen2Traits),
  huggingFace: [
    {
      modelType: 'qwen2',
      className: 'Qwen2ForCausalLM',
      wrappers: [minicpmWrapper(2.6)],
      usuallyAlone: true,
      plan: (fields) => planDecoder(withDefaults(fields), { architecture, ...qwen2Layout }),
    },
  ],
}
