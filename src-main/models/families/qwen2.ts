/** Qwen 1.5, 2 and 2.5. */
import { decoder } from '../layers/decoder'
import type { Architecture } from '../model-spec'

export const qwen2: Architecture = (gguf) => decoder(gguf, { pairs: 'halves', gate: 'swiglu', biases: true })
