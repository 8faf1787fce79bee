/** Gemma 2. */
import type { Gguf } from '../../../formats/gguf'
import { parse, unsupported } from '../../convert/folder'
import { f32, type Plan } from '../../convert/plan'
import { decoder } from '../../layers/decoder'
import { settingsOf } from '../../layers/settings'
import type { ModelSpec } from '../../model-spec'
import type { Family } from '../family'
import { GemmaConfig, gemmaTraits, type Generation, planGemma, Positive } from './shared'

const generation: Generation = { architecture: 'gemma2', layersOf27B: 46, extraNorms: {} }

/** The defaults are llama.cpp's, which older files rely on. */
function readSpec(gguf: Gguf): ModelSpec {
  const setting = settingsOf(gguf)
  return decoder(gguf, {
    ...gemmaTraits(gguf, generation),
    attentionCap: setting('attn_logit_softcapping', 50),
    logitCap: setting('final_logit_softcapping', 30),
    sliding: {
      window: setting('attention.sliding_window', 4096),
      period: setting('attention.sliding_window_pattern', 2),
      rotation: { base: setting('rope.freq_base_swa', setting('rope.freq_base', 10000)) },
    },
  })
}

const Config = GemmaConfig.extend({
  attn_logit_softcapping: Positive.default(50),
  final_logit_softcapping: Positive.default(30),
})

function planGemma2(fields: object): Plan {
  const config = parse('config.json', Config, fields)
  if (config.tie_word_embeddings === false) throw unsupported('it is a Gemma 2 with an output layer of its own')
  return planGemma(generation, { max_position_embeddings: 8192, ...config }, 2, {
    attn_logit_softcapping: f32(config.attn_logit_softcapping),
    final_logit_softcapping: f32(config.final_logit_softcapping),
  })
}

export const gemma2: Family = {
  architecture: generation.architecture,
  brands: ['Gemma'],
  readSpec,
  huggingFace: [{ modelType: 'gemma2', className: 'Gemma2ForCausalLM', plan: planGemma2 }],
}
