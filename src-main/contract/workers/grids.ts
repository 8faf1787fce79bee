import { z } from 'zod'
import { calls } from '../channels'
import { ForecasterCard } from '../forecaster'
import { Grid, GridSource } from '../grid'
import { Progress } from '../progress'
import type { CallMap } from '../protocol'
import { Recipe } from '../recipe'
import { DataSummary } from '../run'

/** When the recipe continues a trained forecaster, `card` describes it, and the data must be on the same grid. */
const PlanRequest = z.object({ recipe: Recipe, card: ForecasterCard.nullable() })

/** Data for a trained forecaster, and the frame file to copy it to. */
const Extraction = GridSource.extend({ card: ForecasterCard, out: z.string() })
export type Extraction = z.infer<typeof Extraction>

/** The calls of the worker that reads gridded data. A frame file is a run's own copy of the selected frames. */
export const gridCalls = {
  /** Writes the built-in simulated dataset. */
  simulate: { input: z.object({ out: z.string() }), update: Progress, output: z.object({}) },
  inspect: calls['grids.inspect'],
  offer: calls['grids.offer'],
  summarize: calls['grids.summarize'],
  picture: calls['grids.picture'],
  /**
   * Sizes up a run, reading at most a few frames. `windows` is the number of training windows if no frame is wholly
   * missing, and `bytes` is the size of the frame files.
   */
  plan: {
    input: PlanRequest,
    update: Progress,
    output: z.object({ grid: Grid, windows: z.number(), bytes: z.number() }),
  },
  /**
   * Writes the frame files `train` and, when frames are held out, `eval`. `earlier` is the `train` file of the run that
   * this one continues.
   */
  prepare: {
    input: PlanRequest.extend({ train: z.string(), eval: z.string(), earlier: z.string().nullable() }),
    update: Progress,
    output: z.object({ summary: DataSummary, warnings: z.array(z.string()) }),
  },
  /** Writes a frame file with all the frames, and warns of those that are also in the run's frame file `train`. */
  extractScored: {
    input: Extraction.extend({ train: z.string() }),
    update: Progress,
    output: z.object({ warnings: z.array(z.string()) }),
  },
  /** Writes a frame file with the inputs of a forecast, and returns the `times` of the `steps` frames after them. */
  extractLast: {
    input: Extraction.extend({ steps: z.int() }),
    update: Progress,
    output: z.object({ times: z.array(z.number()), warnings: z.array(z.string()) }),
  },
} satisfies CallMap
