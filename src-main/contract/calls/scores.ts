import { z } from 'zod'
import { Reading } from '../dataset'
import { Selection } from '../grid'
import { Progress } from '../progress'
import type { CallMap } from '../protocol'
import { Confusion, Results } from '../results'
import { Score } from '../run'
import { OneRun } from './common'

export const scoreCalls = {
  /** Scores `target` on the file `data`. The kind of rows in the file decides which method's loss or reward is used. */
  'scores.evaluate': {
    input: z.object({
      target: z.string(),
      data: z.string(),
      ...Reading.omit({ more_data: true, eval_sheet: true }).shape,
      adapter: z.string().optional(),
      /** The first and the last date on which a forecaster is scored. By default it is scored on every frame. */
      dates: Selection.shape.dates,
    }),
    update: Progress,
    /** `rows` counts the rows that were scored, including `truncated` ones. `dropped` counts those left out. */
    output: Score.extend({
      rows: z.number(),
      truncated: z.number(),
      dropped: z.number(),
      warnings: z.array(z.string()).optional(),
    }),
  },
  /**
   * The results of the checkpoint that a run uses, or null when it has not been scored on its task. With `confusion`,
   * or with a `label` or a field, `wrong` and `wrong_rows` hold only the rows that it concerns.
   */
  'results.show': {
    input: OneRun.extend({ confusion: Confusion.omit({ rows: true }).optional(), label: z.string().optional() }),
    output: z.object({ results: Results.nullable() }),
  },
} satisfies CallMap
