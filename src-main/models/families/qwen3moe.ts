/** Qwen 3 with experts. */
import { decoder } from '../layers/decoder'
import type { Architecture } from '../model-spec'

export const qwen3moe: Architecture = (gguf) =>
  decoder(gguf, { pairs: 'halves', gate: 'swiglu', headNorms: true, experts: { shared: false, renormalises: true } })
