/** Qwen 3, without experts. */
import { planDecoder } from '../../convert/decoder'
import { decoder } from '../../layers/decoder'
import type { Family } from '../family'
import { minicpmWrapper } from '../minicpm'
import { qwen3Layout, qwen3Traits, withDefaults } from './shared'

const architecture = 'qwen3'

export const qwen3: Family = {
  architecture,
  brands: ['Qwen'],
  readSpec: (gguf) => decoder(gguf, qwen3Traits),
  huggingFace: [
    {
      modelType: 'qwen3',
      className: 'Qwen3ForCausalLM',
      wrappers: [minicpmWrapper(4.5)],
      usuallyAlone: true,
      plan: (fields) => planDecoder({ head_dim: 128, ...withDefaults(fields) }, { architecture, ...qwen3Layout }),
    },
  ],
}
