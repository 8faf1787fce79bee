/** OpenAI's gpt-oss: attention with sinks, a sliding window in every other layer, and experts that ship in MXFP4. */
import type { Gguf } from '../../../formats/gguf'
import { attention } from '../../layers/attention'
import { decoder } from '../../layers/decoder'
import { settingsOf } from '../../layers/settings'
import type { ModelSpec } from '../../model-spec'
import type { Family } from '../family'
import { biasedExperts } from './experts'
import { architecture, planGptOss, SLIDING_PERIOD } from './plan'

function readSpec(gguf: Gguf): ModelSpec {
  const setting = settingsOf(gguf)
  return decoder(gguf, {
    ...{ pairs: 'halves', gate: 'swiglu', qkvBiases: true },
    sliding: {
      window: setting('attention.sliding_window'),
      period: setting('attention.sliding_window_pattern', SLIDING_PERIOD),
      rotation: { base: setting('rope.freq_base_swa', setting('rope.freq_base', 10000)) },
    },
    attention: (usual) => attention({ ...usual, outputBias: true, sinks: true }),
    feedForward: biasedExperts(gguf),
    feedForwardNorm: 'post_attention_norm',
  })
}

function peftWarning(tensors: string[]): string {
  const rope =
    'This adapter was trained with the position encoding (YaRN) that llama.cpp gives gpt-oss. In transformers it ' +
    'differs a little, and more so in long texts, unless you set "truncate" to true in the RoPE settings of config.json.'
  const experts =
    'Load the base model with Mxfp4Config(dequantize=True): while the experts are packed, PEFT leaves them unadapted.'
  return tensors.some((name) => name.includes('_exps.')) ? `${experts} ${rope}` : rope
}

export const gptOss: Family = {
  architecture,
  brands: ['gpt-oss'],
  readSpec,
  peftWarning,
  huggingFace: [{ modelType: 'gpt_oss', className: 'GptOssForCausalLM', quantMethod: 'mxfp4', plan: planGptOss }],
}
