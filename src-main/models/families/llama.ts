/** Llama 1 to 3, Mistral up to Small 3.2, SmolLM2, and the text parts of SmolVLM and MiniCPM-V 4. */
import { hasLongRope, LONG_FACTORS, SHORT_FACTORS } from '../../formats/long-rope'
import { planDecoder, usualNorms } from '../convert/decoder'
import type { Plan } from '../convert/plan'
import { decoder } from '../layers/decoder'
import type { Family } from './family'
import { minicpmWrapper } from './minicpm'

const architecture = 'llama'

function planLlama(fields: object): Plan {
  return planDecoder(fields, {
    architecture,
    activations: ['silu', 'swish'],
    interleaves: true,
    longRope: true,
    norms: usualNorms,
  })
}

export const llama: Family = {
  architecture,
  brands: ['Llama', 'Mistral'],
  readSpec: (gguf) =>
    decoder(gguf, {
      pairs: 'adjacent',
      gate: 'swiglu',
      ...(hasLongRope(gguf) && { ropeFactors: [SHORT_FACTORS, LONG_FACTORS] }),
    }),
  huggingFace: [
    {
      modelType: 'llama',
      className: 'LlamaForCausalLM',
      wrappers: [
        { modelType: 'idefics3', className: 'Idefics3ForConditionalGeneration', textModule: 'text_model' },
        { modelType: 'smolvlm', className: 'SmolVLMForConditionalGeneration', textModule: 'text_model' },
        minicpmWrapper(4),
      ],
      usuallyAlone: true,
      plan: planLlama,
    },
    {
      modelType: 'mistral',
      className: 'MistralForCausalLM',
      wrappers: [{ modelType: 'mistral3', className: 'Mistral3ForConditionalGeneration' }],
      usuallyAlone: true,
      plan: (fields) => planLlama({ sliding_window: 4096, ...fields }),
    },
  ],
}
