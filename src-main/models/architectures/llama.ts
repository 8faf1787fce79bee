/** Llama 1 to 3, Mistral and SmolLM. */
import type { Architecture } from './architecture'
import { decoder } from './decoder'

export const llama: Architecture = (gguf) => decoder(gguf, { pairs: 'adjacent', gate: 'swiglu' })
