/** What the host and the reader exchange while they put predictions into a file. */
import { z } from 'zod'
import { Predicted, PromptReading } from '../calls/predictions'
import { Progress } from '../progress'
import type { CallMap } from '../protocol'
import { Prompt, TaskColumns } from '../task'

/**
 * A line of the file of prompts, which has one for each row. `skipped` is the reason that the row has no prompt. For a
 * reward model, the messages end with the reply to score.
 */
export type PromptLine = Prompt | { skipped: string }

/** A line of the file of replies, which has one for each prompt. `index` counts those prompts from 0. */
export const ReplyLine = z.union([
  z.object({ index: z.number(), text: z.string(), confidence: z.number(), ended: z.boolean() }),
  z.object({ index: z.number(), score: z.number(), truncated: z.boolean() }),
  z.object({ index: z.number(), refused: z.string() }),
])
export type ReplyLine = z.infer<typeof ReplyLine>

/** A file to predict, and what is known of the data that the model was trained on. */
const PromptSource = PromptReading.extend({
  data: z.string(),
  trained: TaskColumns.partial().optional(),
  /** The columns that training left out, although they have usual names. */
  ignore: z.array(z.string()).optional(),
  /** Whether the model reads pictures. */
  sees: z.boolean().optional(),
  /** Set for a reward model. Each row then has a reply as well as a prompt, and gains a score. */
  scores: z.boolean().optional(),
})
export type PromptSource = z.infer<typeof PromptSource>

/** What the first reading of a file found, which the second needs in order to copy it. */
export const TableOutline = z.object({
  columns: z.array(
    z.object({ name: z.string(), type: z.enum(['text', 'boolean', 'integer', 'number', 'json']).optional() }),
  ),
  rows: z.number(),
  header_row: z.number().optional(),
})
export type TableOutline = z.infer<typeof TableOutline>

export const predictingCalls = {
  /** Writes the file `prompts`. It fails if no row has a prompt, or if the format of `out` cannot hold the rows. */
  listPrompts: {
    input: PromptSource.extend({ prompts: z.string(), out: z.string() }),
    update: Progress,
    output: Predicted.pick({ prompt_columns: true, reply_column: true, warnings: true }).extend({
      table: TableOutline,
      usable: z.number(),
    }),
  },
  /** Copies the rows to `out`, each with its line of the file `replies`. */
  addPredictions: {
    input: PromptSource.extend({ table: TableOutline, prompts: z.string(), replies: z.string(), out: z.string() }),
    update: Progress,
    output: Predicted.pick({ columns: true, skipped: true, rejected: true, warnings: true, preview: true }),
  },
} satisfies CallMap
