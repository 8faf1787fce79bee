/** Gemma 3, for text. The defaults are llama.cpp's, which older files rely on. */
import { decoder } from '../layers/decoder'
import type { Architecture } from '../model-spec'
import { gemmaTraits } from './gemma'
import { settingsOf } from './settings'

/** Those of 4B, 12B and 27B. */
const LAYERS_WITH_VISION = [34, 48, 62]

export const gemma3: Architecture = (gguf) => {
  const setting = settingsOf(gguf)
  const window = gguf.number('gemma3.attention.sliding_window')
  const period = setting('attention.sliding_window_pattern', 6)
  const rotation = { base: setting('rope.freq_base_swa', 10000), scale: 1 }
  const spec = decoder(gguf, {
    ...gemmaTraits(gguf, 'gemma3'),
    headNorms: true,
    logitCap: gguf.number('gemma3.final_logit_softcapping'),
    local: window ? { window, period, rotation } : undefined,
  })
  return { ...spec, hasVision: LAYERS_WITH_VISION.includes(spec.layers) }
}
