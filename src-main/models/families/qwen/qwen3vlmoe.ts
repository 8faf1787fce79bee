/** The decoder of Qwen3-VL, with experts. */
import type { Plan } from '../../convert/plan'
import type { Family } from '../family'
import { qwenExperts } from './experts'
import { planQwen3vl, seeingDecoder } from './seeing-decoder'
import { expertsLayout, qwen3Traits } from './shared'

const architecture = 'qwen3vlmoe'

function plan(fields: object, whole: object = {}): Plan {
  // transformers always renormalises this model's chosen experts, whatever its config says.
  const mixture = expertsLayout({ ...fields, norm_topk_prob: true }, 3)
  return planQwen3vl({ num_key_value_heads: 16, ...fields }, whole, { architecture, ...mixture })
}

export const qwen3vlmoe: Family = {
  architecture,
  brands: ['Qwen'],
  readSpec(gguf) {
    // PEFT has no names for the factors of single experts in this family, so LoRA leaves them alone.
    const feedForward = qwenExperts(gguf, { shared: false, renormalises: true, isAdaptable: false })
    return seeingDecoder(gguf, { ...qwen3Traits, feedForward }, 'interleaved')
  },
  huggingFace: [
    {
      modelType: 'qwen3_vl_moe_text',
      className: 'Qwen3VLMoeTextModel',
      wrappers: [{ modelType: 'qwen3_vl_moe', className: 'Qwen3VLMoeForConditionalGeneration' }],
      plan,
    },
  ],
}
