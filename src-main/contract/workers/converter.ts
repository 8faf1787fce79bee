import { z } from 'zod'
import { Quant } from '../model'
import { Progress } from '../progress'
import type { CallMap } from '../protocol'

/** The calls of the worker that converts and quantizes models. */
export const converterCalls = {
  /** Fails when the folder's config or tokenizer cannot be converted. The weights need not be there yet. */
  check: { input: z.object({ folder: z.string() }), output: z.object({}) },
  /** Converts `source`, a Hugging Face folder or a GGUF file, to the GGUF file `out`, which is written atomically. */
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
  /** Converts the picture encoder of a Hugging Face folder to the mmproj file `out`. */
  convertMmproj: {
    input: z.object({ folder: z.string(), out: z.string(), name: z.string() }),
    update: Progress,
    output: z.object({}),
  },
  /** Dequantizes a GGUF file's weights to f16. The values stay those of the quantized model. */
  unpack: { input: z.object({ source: z.string(), out: z.string(), threads: z.int().min(1) }), output: z.object({}) },
} satisfies CallMap
