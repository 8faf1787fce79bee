import { z } from 'zod'
import { Comparison, Grid } from '../grid'
import { Progress } from '../progress'
import type { CallMap } from '../protocol'
import { Recipe } from '../recipe'
import { Estimate, Score } from '../run'
import { Engine, TrainJob, trainerCalls } from './trainer'

const Place = Engine.omit({ model: true })

/** `weights` is a forecaster's file, and `frames` a frame file on its grid. */
const Use = z.object({ engine: Place, weights: z.string(), frames: z.string() })
export type Use = z.infer<typeof Use>

/** `train` and `eval` are frame files, and `start` is the forecaster of an earlier stage. */
const ForecastJob = TrainJob.omit({ snapshots: true, compared: true }).extend({ engine: Place })
export type ForecastJob = z.infer<typeof ForecastJob>

export const forecasterCalls = {
  train: { ...trainerCalls.train, input: ForecastJob },
  estimate: { input: z.object({ engine: Place, recipe: Recipe, grid: Grid, windows: z.number() }), output: Estimate },
  /** `train` has the climatology. `base_loss` is the loss of persistence, and `rows` counts the forecasts. */
  evaluate: {
    input: Use.extend({ recipe: Recipe, train: z.string() }),
    update: Progress,
    output: Score.extend({ loss: z.number(), base_loss: z.number(), rows: z.number() }),
  },
  compare: { input: Use.extend({ channel: z.int(), start: z.int(), steps: z.int() }), output: Comparison },
  /** Writes `out` as NetCDF, and gives the first and last of its times. */
  forecast: {
    input: Use.extend({ steps: z.int(), out: z.string() }),
    update: Progress,
    output: z.object({ first: z.string(), last: z.string() }),
  },
} satisfies CallMap
