/** Gemma 2. The defaults are llama.cpp's, which older files rely on. */
import { decoder } from '../layers/decoder'
import type { Architecture } from '../model-spec'
import { gemmaTraits } from './gemma'
import { settingsOf } from './settings'

export const gemma2: Architecture = (gguf) => {
  const setting = settingsOf(gguf)
  return decoder(gguf, {
    ...gemmaTraits(gguf, 'gemma2'),
    scoreCap: setting('attn_logit_softcapping', 50),
    logitCap: setting('final_logit_softcapping', 30),
    local: {
      window: setting('attention.sliding_window', 4096),
      period: setting('attention.sliding_window_pattern', 2),
      rotation: { base: setting('rope.freq_base_swa', setting('rope.freq_base', 10000)) },
    },
  })
}
