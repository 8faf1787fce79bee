/** Qwen 3, without experts. */
import type { Architecture } from './architecture'
import { decoder } from './decoder'

export const qwen3: Architecture = (gguf) => decoder(gguf, { pairs: 'halves', gate: 'swiglu', headNorms: true })
