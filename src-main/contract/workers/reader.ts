import { z } from 'zod'
import { calls } from '../channels'
import { Message, Reading, TaskRow } from '../dataset'
import { Progress } from '../progress'
import type { CallMap } from '../protocol'
import { Recipe } from '../recipe'
import { DataSummary } from '../run'

export const readerCalls = {
  columns: calls['datasets.columns'],
  /** In these, `model` is the path of a GGUF file. */
  inspect: calls['datasets.inspect'],
  convert: calls['datasets.convert'],
  report: calls['datasets.report'],
  rows: calls['datasets.rows'],
  saveRejected: {
    ...calls['datasets.saveRejected'],
    input: calls['datasets.saveRejected'].input.extend({ out: z.string() }),
  },
  /**
   * Writes the token files `train_out` and, when rows are held out, `eval_out`. It fails when no row is left to train
   * on. `model` is the path of a GGUF file. `prompts` are a few to sample replies to, held-out ones first.
   * `template` is the one that was used, unless that is the model's own.
   */
  tokenize: {
    input: Recipe.pick({
      method: true,
      data: true,
      eval_data: true,
      eval_fraction: true,
      max_length: true,
      max_rows: true,
      seed: true,
    }).extend({
      model: z.string(),
      ...Reading.shape,
      train_out: z.string(),
      eval_out: z.string(),
    }),
    update: Progress,
    output: z.object({
      summary: DataSummary,
      warnings: z.array(z.string()),
      prompts: z.array(z.array(Message)),
      held_out: z.array(z.array(Message)),
      template: z.string().nullable(),
    }),
  },
  /** `file` is the name of the model beside the Modelfile. `model` is the path of the one that was trained on. */
  modelfile: {
    input: z.object({
      model: z.string(),
      file: z.string(),
      system: z.string().optional(),
      tools: z.array(z.json()),
      raw: z.boolean(),
      length: z.number(),
    }),
    output: z.object({ text: z.string(), doubt: z.string().optional() }),
  },
  /** The token that a reply was trained to end with, where the model's own file does not say that it ends one. */
  unmarkedEnd: { input: z.object({ model: z.string() }), output: z.object({ token: z.number().optional() }) },
  /** Reads the rows as tasks, and holds some out. `row` is a task's place in its file. */
  tasks: {
    input: Recipe.pick({ data: true, eval_data: true, eval_fraction: true, seed: true }).extend(Reading.shape).strip(),
    update: Progress,
    output: z.object({
      tasks: z.array(z.object({ task: TaskRow, row: z.number(), held_out: z.boolean() })),
      summary: DataSummary,
      warnings: z.array(z.string()),
    }),
  },
} satisfies CallMap
