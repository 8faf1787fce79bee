import { z } from 'zod'
import { Reading } from '../dataset'
import { Selection } from '../grid'
import { Progress } from '../progress'
import type { CallMap } from '../protocol'
import { Calibration, Confusion, Results } from '../results'
import { Score } from '../run'
import { MetricList } from '../scoring-recipe'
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
      /** As in a recipe. By default they are the run's own, or those that suit the rows. */
      metrics: MetricList.optional(),
      judge: z.string().min(1).optional(),
      judge_model: z.string().min(1).optional(),
      /** Where to save each row with its reply and its score, in the format that the name asks for. */
      out: z.string().optional(),
      overwrite: z.boolean().default(false),
    }),
    update: Progress,
    /** `rows` counts the rows that were scored, including `truncated` ones. `dropped` counts those left out. */
    output: Score.extend({
      rows: z.number(),
      truncated: z.number(),
      dropped: z.number(),
      /** Set when the replies are labels. */
      calibration: Calibration.optional(),
      /** The file that `out` named. */
      path: z.string().optional(),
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
