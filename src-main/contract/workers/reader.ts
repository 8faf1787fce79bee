import { z } from 'zod'
import { calls } from '../channels'
import { Message, Reading, TaskRow } from '../dataset'
import { Progress } from '../progress'
import type { CallMap } from '../protocol'
import { Recipe } from '../recipe'
import { DataSummary } from '../run'

/** The calls of the worker that reads and tokenizes data. In all of them, `model` is the path of a GGUF file. */
export const readerCalls = {
  columns: calls['datasets.columns'],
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
   * on.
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
      /** A few prompts for sample replies, held-out ones first. */
      prompts: z.array(z.array(Message)),
      /** Held-out prompts, for comparing models. */
      held_out: z.array(z.array(Message)),
      /** The chat template that was used, or null when it was the model's own. */
      template: z.string().nullable(),
    }),
  },
  /**
   * Returns the text of an Ollama Modelfile. `model` is the model that was trained on, `file` is the name of the
   * exported model next to the Modelfile, and `length` is the run's `max_length`.
   */
  modelfile: {
    input: z.object({
      model: z.string(),
      file: z.string(),
      system: z.string().optional(),
      tools: z.array(z.json()),
      raw: z.boolean(),
      length: z.number(),
    }),
    /** `warning` is a warning, set when Ollama will not format prompts exactly as training did. */
    output: z.object({ text: z.string(), warning: z.string().optional() }),
  },
  /** Returns the token that ends a reply in training, if the model's GGUF does not mark it as an end of generation. */
  unmarkedEnd: { input: z.object({ model: z.string() }), output: z.object({ token: z.number().optional() }) },
  /** Reads the rows as tasks, and holds some out. `row` is a task's row number in its file. */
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
