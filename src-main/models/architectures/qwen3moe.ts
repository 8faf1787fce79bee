/** Qwen 3 with experts. */
import type { Architecture } from './architecture'
import { decoder } from './decoder'

export const qwen3moe: Architecture = (gguf) =>
  decoder(gguf, { pairs: 'halves', gate: 'swiglu', headNorms: true, experts: { shared: false, renormalises: true } })
