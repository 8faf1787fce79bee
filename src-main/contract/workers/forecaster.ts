import { z } from 'zod'
import { Comparison, Grid } from '../grid'
import { Progress } from '../progress'
import type { CallMap } from '../protocol'
import { Recipe } from '../recipe'
import { Estimate, Score } from '../run'
import { Engine, trainerCalls, TrainJob } from './trainer'

const ForecastEngine = Engine.omit({ model: true })

/** The inputs for running a trained forecaster: its file of `weights`, and a file of `frames` on the same grid. */
const InferenceJob = z.object({ engine: ForecastEngine, weights: z.string(), frames: z.string() })
export type InferenceJob = z.infer<typeof InferenceJob>

/** A forecaster's training job. `train` and `eval` are frame files, and `start` has the weights of an earlier run. */
const ForecastJob = TrainJob.omit({ snapshots: true, compared: true }).extend({ engine: ForecastEngine })
export type ForecastJob = z.infer<typeof ForecastJob>

/** The calls of the worker that trains and runs forecasters. A window is one training example of consecutive frames. */
export const forecasterCalls = {
  train: { ...trainerCalls.train, input: ForecastJob },
  estimate: {
    input: z.object({ engine: ForecastEngine, recipe: Recipe, grid: Grid, windows: z.number() }),
    output: Estimate,
  },
  /**
   * Scores a forecaster on `frames`. The climatology baseline is read from the frame file `train`. `base_loss` is the
   * loss of persistence, and `rows` counts the forecasts.
   */
  evaluate: {
    input: InferenceJob.extend({ recipe: Recipe, train: z.string() }),
    update: Progress,
    output: Score.extend({ loss: z.number(), base_loss: z.number(), rows: z.number() }),
  },
  compare: { input: InferenceJob.extend({ channel: z.int(), start: z.int(), steps: z.int() }), output: Comparison },
  /** Writes a forecast for `times` to `out` as NetCDF, and returns the first and the last of them as text. */
  forecast: {
    input: InferenceJob.extend({ times: z.array(z.number()), out: z.string() }),
    update: Progress,
    output: z.object({ first: z.string(), last: z.string() }),
  },
} satisfies CallMap
