import { z } from 'zod'
import { calls } from '../channels'
import { ForecasterCard } from '../forecaster'
import { Grid, GridSource } from '../grid'
import { Progress } from '../progress'
import type { CallMap } from '../protocol'
import { Recipe } from '../recipe'
import { DataSummary } from '../run'

/** `card` is that of a trained forecaster, whose grid the data has to have. */
const Planned = z.object({ recipe: Recipe, card: ForecasterCard.nullable() })

export const gridCalls = {
  simulate: { input: z.object({ out: z.string() }), update: Progress, output: z.object({}) },
  inspect: calls['grids.inspect'],
  offer: calls['grids.offer'],
  summarize: calls['grids.summarize'],
  picture: calls['grids.picture'],
  /** Reads a few frames at most. `windows` is how many it would train on if no frame is wholly missing. */
  plan: {
    input: Planned,
    update: Progress,
    output: z.object({ grid: Grid, windows: z.number(), bytes: z.number() }),
  },
  /** Writes the frame files `train` and, when frames are held out, `eval`. `earlier` is the `train` of the stage before. */
  prepare: {
    input: Planned.extend({ train: z.string(), eval: z.string(), earlier: z.string().nullable() }),
    update: Progress,
    output: z.object({ summary: DataSummary, warnings: z.array(z.string()) }),
  },
  /** Writes a frame file of all the frames, or of the last ones that a forecast starts from. */
  extract: {
    input: GridSource.extend({ card: ForecasterCard, frames: z.enum(['all', 'last']), out: z.string() }),
    update: Progress,
    output: z.object({}),
  },
} satisfies CallMap
