import { z } from 'zod'
import { JsonSchema } from '../agent'
import { Correction } from '../calls/datasets'
import { calls } from '../channels'
import { Dataset, Message, Place, Question, Reading, TaskRow } from '../dataset'
import { Method } from '../methods'
import { Picture } from '../picture'
import { Progress } from '../progress'
import type { CallMap } from '../protocol'
import { Recipe } from '../recipe'
import { DataSummary } from '../run'
import { TaskColumns, TaskSpec } from '../task'
import { TemplateSettings } from '../template-settings'
import { TrainedPrompts } from '../trained-prompts'
import { predictingCalls } from './predicting'

/** The file at `path` is what the row of `sheet` that says `reference` means. */
export const PictureFile = z.object({ sheet: z.string(), reference: z.string(), path: z.string() })
export type PictureFile = z.infer<typeof PictureFile>

/** Leaves a column of pictures unread if the rows can do without it, for a model that has proved to read only text. */
const text_only = z.boolean().optional()
const seeing = { vision: TemplateSettings.shape.vision, text_only }

/** The calls of the worker that reads and tokenizes data. In all of them, `model` is the path of a GGUF file. */
export const readerCalls = {
  ...predictingCalls,
  /** Checks one picture. `path` is a file or a data: URL, and `keep` copies a file into the home. */
  addPicture: {
    input: z.object({ path: z.string(), name: z.string().optional(), keep: z.boolean().optional() }),
    output: Picture,
  },
  /** `url` is a data: URL of a copy whose longest edge is at most `size`. */
  thumbnail: {
    input: z.object({ picture: Picture, size: z.int().min(16).max(2048) }),
    output: z.object({ url: z.string() }),
  },
  columns: calls['datasets.columns'],
  /** `method` is given if the rows are to be read as that method would read them. */
  inspect: {
    ...calls['datasets.inspect'],
    input: calls['datasets.inspect'].input.extend({
      ...seeing,
      method: Method.optional(),
      trained_columns: TaskColumns.optional(),
    }),
  },
  convert: calls['datasets.convert'],
  fetchPictures: calls['datasets.fetchPictures'],
  /** Lists the files that the sheets of a dataset name as their pictures. */
  pictureFiles: { input: Reading.extend({ path: z.string() }), update: Progress, output: z.array(PictureFile) },
  report: { ...calls['datasets.report'], input: calls['datasets.report'].input.extend(seeing) },
  rows: { ...calls['datasets.rows'], input: calls['datasets.rows'].input.extend(seeing) },
  saveRejected: {
    ...calls['datasets.saveRejected'],
    input: calls['datasets.saveRejected'].input.extend({ ...seeing, out: z.string() }),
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
      ...TemplateSettings.shape,
      ...Reading.shape,
      text_only,
      /** Whether an open question about the columns is a failure. */
      asks: z.boolean().default(false),
      train_out: z.string(),
      eval_out: z.string(),
      /** Where variations of the training rows go. Without it, none are made. */
      variations_out: z.string().optional(),
      /** For conversations: where the held-out rows go, and the keys of their prompts. */
      rows_out: z.string(),
      keys_out: z.string(),
      /** Whether every row of `data` goes to `rows_out`. */
      every_row: z.boolean().default(false),
      schema: JsonSchema.optional(),
      /** When `data` is a file to score a run on, the columns that the run was trained by. */
      trained_columns: TaskColumns.optional(),
      /** And what that run's rows usually asked about their pictures. */
      picture_question: z.string().optional(),
      /** The keys of the prompts to hold out, in place of a share of the rows. */
      held_out_keys: z.array(z.number()).optional(),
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
      trained_prompts: TrainedPrompts,
      task: TaskSpec.optional(),
    }),
  },
  /**
   * Copies each file of `path` into the folder `out` with some answers changed, and returns the copies, the `map` that
   * reads them, and their counts of rows. `trained_columns` is given for a held-out file.
   */
  correct: {
    input: Reading.extend({
      path: z.string(),
      trained_columns: TaskColumns.optional(),
      corrections: z.array(Correction),
      out: z.string(),
    }),
    update: Progress,
    output: Dataset.pick({ map: true, rows: true, usable: true }).extend({
      paths: z.array(z.string()),
      corrected: z.number(),
      pictures: z.array(PictureFile),
    }),
  },
  /** Reads the rows as tasks, and holds some out. Each task comes with its place. */
  tasks: {
    input: Recipe.pick({ data: true, eval_data: true, eval_fraction: true, seed: true, environment: true })
      .extend({ ...Reading.shape, picture_question: z.string().optional() })
      .strip(),
    update: Progress,
    output: z.object({
      tasks: z.array(Place.extend({ task: TaskRow, held_out: z.boolean() })),
      questions: z.array(Question),
      summary: DataSummary,
      warnings: z.array(z.string()),
    }),
  },
} satisfies CallMap
