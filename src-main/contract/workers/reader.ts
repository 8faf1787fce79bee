import { z } from 'zod'
import { calls } from '../channels'
import { ColumnMap, Message, TaskRow } from '../dataset'
import { Progress } from '../progress'
import type { CallMap } from '../protocol'
import { Recipe } from '../recipe'
import { DataSummary } from '../run'

export const readerCalls = {
  columns: calls['datasets.columns'],
  /** Here `model` is the path of a GGUF file. */
  inspect: calls['datasets.inspect'],
  convert: calls['datasets.convert'],
  /**
   * Writes the token files `train_out` and, when rows are held out, `eval_out`. It fails when no row is left to train
   * on. `model` is the path of a GGUF file. `prompts` are a few to sample replies to, held-out ones first.
   */
  tokenize: {
    input: Recipe.pick({
      method: true,
      data: true,
      eval_data: true,
      eval_fraction: true,
      max_length: true,
      seed: true,
    }).extend({
      model: z.string(),
      map: ColumnMap.optional(),
      train_out: z.string(),
      eval_out: z.string(),
    }),
    update: Progress,
    output: z.object({ summary: DataSummary, warnings: z.array(z.string()), prompts: z.array(z.array(Message)) }),
  },
  /** Reads the rows as tasks, and holds some out. `row` is a task's place in its file. */
  tasks: {
    input: Recipe.pick({ data: true, map: true, eval_data: true, eval_fraction: true, seed: true }).strip(),
    update: Progress,
    output: z.object({
      tasks: z.array(z.object({ task: TaskRow, row: z.number(), held_out: z.boolean() })),
      summary: DataSummary,
      warnings: z.array(z.string()),
    }),
  },
} satisfies CallMap
