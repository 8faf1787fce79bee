import { z } from 'zod'
import { JsonSchema } from '../agent'
import { Reading, Rejection } from '../dataset'
import { Picture } from '../picture'
import { Progress } from '../progress'
import type { CallMap } from '../protocol'
import { tableFormats } from '../tables'

/** The options for reading a file of prompts. `clean` and `system` default to those that the run was trained with. */
export const PromptReading = Reading.pick({ map: true, sheet: true, header_row: true, clean: true, system: true })
export type PromptReading = z.infer<typeof PromptReading>

/** One of the first rows, as text to show. `prediction` and `confidence` are null for a row that was skipped. */
export const PredictedRow = z.object({
  row: z.number(),
  prompt: z.string(),
  pictures: z.array(Picture).optional(),
  prediction: z.string().nullable(),
  confidence: z.number().nullable(),
  /** From a reward model, in place of those two: the row's own reply, and its score. */
  reply: z.string().optional(),
  score: z.number().optional(),
})
export type PredictedRow = z.infer<typeof PredictedRow>

export const Predicted = z.object({
  path: z.string(),
  /** Every row of the file, skipped ones included. */
  rows: z.number(),
  /** How long this call took. It did not have to predict the `resumed` rows, which an interrupted call had done. */
  seconds: z.number(),
  resumed: z.number(),
  /**
   * The names of the new columns, which have a suffix if the file had columns of the usual names. A reward model adds
   * only `score`, and the other two names are then empty.
   */
  columns: z.object({ prediction: z.string(), confidence: z.string(), score: z.string().optional() }),
  /** The columns that the prompts were made of. */
  prompt_columns: z.array(z.string()),
  /** The column whose replies a reward model scored, unless they came with their prompts as conversations. */
  reply_column: z.string().optional(),
  /** How many rows have no prediction, and the first of them with their reasons. */
  skipped: z.number(),
  rejected: z.array(Rejection),
  /** What was assumed in reading the file, and what its format or the token limit changed. */
  warnings: z.array(z.string()),
  preview: z.array(PredictedRow),
})
export type Predicted = z.infer<typeof Predicted>

export const predictionCalls = {
  /**
   * Writes the rows of `data` to `out`, each with the prediction of `target`. The name of `out` decides the format.
   * Without `out`, the file goes to the exports folder, in `format` or else in the format of `data`. A call that was
   * cancelled or killed goes on from where it was when it is made again.
   */
  'predictions.create': {
    input: z.object({
      target: z.string(),
      data: z.string(),
      out: z.string().optional(),
      format: z.enum(tableFormats).optional(),
      overwrite: z.boolean().default(false),
      ...PromptReading.shape,
      /** The JSON Schema that replies are held to, or the path of a file that holds it. */
      schema: z.union([z.string(), JsonSchema]).optional(),
      /** A reply is cut off after this many tokens. By default a run's longest answers decide. */
      max_tokens: z.int().min(1).max(32_768).optional(),
      adapter: z.string().optional(),
    }),
    update: Progress,
    output: Predicted,
  },
  /** Copies the file of predictions called `name` from the exports folder to `out`. */
  'predictions.copy': {
    input: z.object({ name: z.string(), out: z.string(), overwrite: z.boolean().default(false) }),
    output: z.object({ path: z.string() }),
  },
} satisfies CallMap
