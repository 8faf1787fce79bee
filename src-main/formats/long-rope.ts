/**
 * LongRoPE has two sets of divisors for RoPE's frequencies. transformers takes the long set once a batch is longer than
 * the model's original context. llama.cpp takes it whenever its KV cache is larger than that, however short the text.
 *
 * Whetstone always takes the short set, and limits each text to the original context. An example's loss is then
 * transformers', whatever it is packed with, and llama.cpp agrees if its context is no larger than the original one.
 */
import type { Gguf } from './gguf'

export const SHORT_FACTORS = 'rope_factors_short.weight'
export const LONG_FACTORS = 'rope_factors_long.weight'

export const hasLongRope = (gguf: Gguf) => gguf.tensors.has(LONG_FACTORS)

/** The most tokens that one text may have, or 0 if the file does not say. */
export function usableContext(gguf: Gguf): number {
  const setting = (key: string) => gguf.number(`${gguf.string('general.architecture')}.${key}`)
  const stated = setting('context_length') ?? 0
  return hasLongRope(gguf) ? Math.min(stated, setting('rope.scaling.original_context_length') || stated) : stated
}

/** The context size that llama.cpp must be given to compute as training did, if the model needs one. */
export const requiredContext = (gguf: Gguf) => (hasLongRope(gguf) ? usableContext(gguf) : undefined)
