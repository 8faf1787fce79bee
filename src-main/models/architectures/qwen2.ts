/** Qwen 1.5, 2 and 2.5. */
import type { Architecture } from './architecture'
import { decoder } from './decoder'

export const qwen2: Architecture = (gguf) => decoder(gguf, { pairs: 'halves', gate: 'swiglu', biases: true })
