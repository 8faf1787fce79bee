import { z } from 'zod'
import { Quant } from '../model'
import { Progress } from '../progress'
import type { CallMap } from '../protocol'

export const converterCalls = {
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
} satisfies CallMap
