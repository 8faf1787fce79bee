/** The decoder of Qwen3-VL, without experts. */
import type { Family } from '../family'
import { planQwen3vl, seeingDecoder } from './seeing-decoder'
import { qwen3Traits } from './shared'

const architecture = 'qwen3vl'

export const qwen3vl: Family = {
  architecture,
  brands: ['Qwen'],
  readSpec: (gguf) => seeingDecoder(gguf, qwen3Traits, 'interleaved'),
  huggingFace: [
    {
      modelType: 'qwen3_vl_text',
      className: 'Qwen3VLTextModel',
      wrappers: [{ modelType: 'qwen3_vl', className: 'Qwen3VLForConditionalGeneration' }],
      plan: (fields, whole = {}) =>
        planQwen3vl({ head_dim: 128, num_key_value_heads: 32, ...fields }, whole, { architecture }),
    },
  ],
}
