import { z } from 'zod'
import { Quant } from '../model'
import { Progress } from '../progress'
import type { CallMap } from '../protocol'

export const converterCalls = {
  /** Fails when the folder's config or tokenizer cannot be converted. The weights need not be there yet. */
  check: { input: z.object({ folder: z.string() }), output: z.object({}) },
  /** `source` is a Hugging Face folder or a GGUF file. `out` is written whole or not at all. */
  convert: {
    input: z.object({
      source: z.string(),
      quant: Quant,
      out: z.string(),
      threads: z.int().min(1),
      name: z.string().optional(),
    }),
    update: Progress,
    output: z.object({}),
  },
  /** Writes a GGUF file's weights in f16, with whatever they lost to quantizing. */
  unpack: { input: z.object({ source: z.string(), out: z.string(), threads: z.int().min(1) }), output: z.object({}) },
} satisfies CallMap
