/** Qwen 3, without experts. */
import { decoder } from '../layers/decoder'
import type { Architecture } from '../model-spec'

export const qwen3: Architecture = (gguf) => decoder(gguf, { pairs: 'halves', gate: 'swiglu', headNorms: true })
