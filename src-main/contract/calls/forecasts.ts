import { z } from 'zod'
import { Comparison, GridInspection, GridOffer, GridSource, GridSummary, Picture, Selection } from '../grid'
import { Progress } from '../progress'
import type { CallMap } from '../protocol'
import { OneRun } from './common'

export const forecastCalls = {
  /**
   * Returns the path to train on for a file or folder of gridded data, or null when it holds other data. An upload is
   * first copied into the home. Without `path`, it returns the path of the built-in simulation.
   */
  'grids.add': {
    input: z.object({ path: z.string().optional() }),
    update: Progress,
    output: z.object({ path: z.string().nullable() }),
  },
  /**
   * Says which grid a wizard's draft shows, if any. `draft` is an id that the window chooses. An uploaded grid is deleted
   * once no draft shows it and no run was trained on it.
   */
  'grids.hold': {
    input: z.object({ draft: z.string().regex(/^[\w-]{1,64}$/), path: z.string().nullable() }),
    output: z.object({}),
  },
  /** Reads every value of the data. The next three calls read only the headers and at most a few frames. */
  'grids.inspect': { input: z.object({ path: z.string() }), update: Progress, output: GridInspection },
  'grids.offer': { input: GridSource, update: Progress, output: GridOffer },
  'grids.summarize': { input: GridSource, update: Progress, output: GridSummary },
  'grids.picture': { input: GridSource.extend({ channel: z.int().min(0), time: z.int().min(0) }), output: Picture },
  /** Returns one forecast together with the true frames, for display. `run` may be `RUN@STEP`. */
  'forecasts.compare': { input: OneRun.extend({ channel: z.int().min(0), start: z.int().min(0) }), output: Comparison },
  /**
   * Forecasts `steps` frames, and writes them as NetCDF. `target` is a run, `RUN@STEP` or an exported forecaster. Its
   * inputs are the last frames of `data` up to the time `start`. `first` and `last` are the forecast's times.
   */
  'forecasts.create': {
    input: z.object({
      target: z.string(),
      data: z.string(),
      steps: z.int().min(1).max(10_000),
      start: z.string().optional(),
      axes: Selection.shape.axes,
      out: z.string().optional(),
      overwrite: z.boolean().default(false),
    }),
    update: Progress,
    output: z.object({ path: z.string(), first: z.string(), last: z.string(), warnings: z.array(z.string()) }),
  },
} satisfies CallMap
