import { z } from 'zod'
import { DataReport, ShownRow } from '../data-report'
import { Accounting, ColumnField, Columns, Dataset, Inspection, Place, Reading, Sample } from '../dataset'
import { Progress } from '../progress'
import type { CallMap } from '../protocol'
import { Recipe } from '../recipe'
import { Nothing, OneRun, RecipeFields } from './common'

/** `path` is a file, a folder, or `hf:owner/name`. */
const DataFile = Reading.extend({ path: z.string() })
/** A data file, and the model whose tokenizer and chat template are applied to it. */
const Tokenized = DataFile.extend({
  model: z.string().optional(),
  max_length: Recipe.shape.max_length,
  image_size: Recipe.shape.image_size,
})

/** The right answer for the row at `place`. */
export const Correction = z.object({ place: Place, answer: z.string().trim().min(1).max(1_000_000) })
export type Correction = z.infer<typeof Correction>

export const datasetCalls = {
  'datasets.list': { input: Nothing, output: z.object({ datasets: z.array(Dataset) }) },
  'datasets.samples': { input: Nothing, output: z.object({ samples: z.array(Sample) }) },
  /** The column names of a file and their first values, for choosing a `map`. */
  'datasets.columns': {
    input: DataFile.pick({ path: true, sheet: true, header_row: true }),
    output: Columns.extend({
      /** The numbers of the columns that a field is read from when `map` leaves it out. */
      by_name: z.partialRecord(ColumnField, z.array(z.number())).optional(),
    }),
  },
  'datasets.inspect': {
    input: DataFile.extend({ model: z.string().optional(), eval_data: Recipe.shape.eval_data }),
    update: Progress,
    output: Inspection,
  },
  /** Writes the usable rows to `out` as JSON Lines, atomically. It fails on an open question, or with no usable row. */
  'datasets.convert': {
    input: DataFile.extend({ out: z.string() }),
    update: Progress,
    output: z.object({ rows: z.number(), usable: z.number(), notes: z.array(z.string()), ...Accounting.shape }),
  },
  'datasets.report': {
    input: Tokenized.extend({
      ...Recipe.pick({ eval_data: true, eval_fraction: true, seed: true }).shape,
      model: z.string(),
    }),
    update: Progress,
    output: DataReport,
  },
  /** One page of the usable rows: `count` of them, after the first `skip`. */
  'datasets.rows': {
    input: Tokenized.extend({ skip: z.int().min(0), count: z.int().min(1).max(100) }),
    update: Progress,
    output: z.object({ rows: z.array(ShownRow) }),
  },
  /** Writes every rejected row as CSV. Without `out`, the file goes to the home's exports. */
  'datasets.saveRejected': {
    input: Tokenized.extend({
      max_length: z.int().min(8).optional(),
      out: z.string().optional(),
      overwrite: z.boolean().default(false),
    }),
    update: Progress,
    output: z.object({ path: z.string(), rows: z.number() }),
  },
  /** Fetches the pictures that a question asked about. `list` is the `fetch` of the answer that the person chose. */
  'datasets.fetchPictures': {
    input: z.object({ list: z.string().regex(/^[\da-f]{64}$/) }),
    update: Progress,
    output: z.object({ fetched: z.number(), failed: z.number() }),
  },
  /** Downloads a dataset from the hub, and returns its folder. The `name` returned is the short form of an address. */
  'datasets.fetch': {
    input: z.object({ name: z.string() }),
    update: Progress,
    output: z.object({ path: z.string(), name: z.string() }),
  },
  /**
   * Inspects a file and keeps a copy. It fails when no row is usable. `replaces` is the id of a dataset that reads the
   * same rows with other options, which then leaves the list.
   */
  'datasets.add': {
    input: DataFile.extend({ name: z.string().optional(), replaces: z.string().optional() }),
    update: Progress,
    output: z.object({ dataset: Dataset, inspection: Inspection }),
  },
  /**
   * Keeps a copy of the data that a run's held-out rows came from, with some answers changed. `corrected` counts the
   * changed rows. `recipe` repeats the run on the copy. Unless it has `eval_data`, it holds out other rows.
   */
  'datasets.correct': {
    input: OneRun.extend({ corrections: z.array(Correction).min(1).max(10_000) }),
    update: Progress,
    output: RecipeFields.extend({ dataset: Dataset, corrected: z.number() }),
  },
} satisfies CallMap
