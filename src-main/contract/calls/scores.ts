import { z } from 'zod'
import { Reading } from '../dataset'
import { Progress } from '../progress'
import type { CallMap } from '../protocol'
import { Score } from '../run'

export const scoreCalls = {
  /** Scores `target` on the file `data`. The kind of rows in the file decides which method's loss or reward is used. */
  'scores.evaluate': {
    input: z.object({
      target: z.string(),
      data: z.string(),
      ...Reading.omit({ more_data: true, eval_sheet: true }).shape,
      adapter: z.string().optional(),
    }),
    update: Progress,
    /** `rows` counts the rows that were scored, including `truncated` ones. `dropped` counts those left out. */
    output: Score.extend({ rows: z.number(), truncated: z.number(), dropped: z.number() }),
  },
} satisfies CallMap
