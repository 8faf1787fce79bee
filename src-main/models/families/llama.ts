/** Llama 1 to 3, Mistral and SmolLM. */
import { decoder } from '../layers/decoder'
import type { Architecture } from '../model-spec'

export const llama: Architecture = (gguf) => decoder(gguf, { pairs: 'adjacent', gate: 'swiglu' })
