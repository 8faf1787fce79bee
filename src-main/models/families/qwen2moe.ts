/** Qwen 1.5 and 2 with experts. One more expert takes every token. */
import { decoder } from '../layers/decoder'
import type { Architecture } from '../model-spec'

export const qwen2moe: Architecture = (gguf) =>
  decoder(gguf, { pairs: 'halves', gate: 'swiglu', biases: true, experts: { shared: true, renormalises: false } })
