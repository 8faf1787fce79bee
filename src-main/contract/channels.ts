/**
 * Every call and event that the services offer. The desktop app, the web host and the CLI all go through these.
 * - A `target` is a run id, `RUN@STEP` (one checkpoint of a run), or a model's id, hub repository or path.
 * - "The home" is the folder in which Whetstone stores everything.
 */
import { z } from 'zod'
import { agentCalls } from './calls/agents'
import { apiCalls } from './calls/api'
import { chatCalls } from './calls/chat'
import { comparisonCalls } from './calls/comparisons'
import { datasetCalls } from './calls/datasets'
import { exportCalls } from './calls/exports'
import { forecastCalls } from './calls/forecasts'
import { modelCalls } from './calls/models'
import { pictureCalls } from './calls/pictures'
import { predictionCalls } from './calls/predictions'
import { runCalls } from './calls/runs'
import { scoreCalls } from './calls/scores'
import { systemCalls } from './calls/system'
import { Measurements, Run } from './run'

export const calls = {
  ...modelCalls,
  ...datasetCalls,
  ...pictureCalls,
  ...forecastCalls,
  ...runCalls,
  ...agentCalls,
  ...scoreCalls,
  ...predictionCalls,
  ...chatCalls,
  ...comparisonCalls,
  ...exportCalls,
  ...apiCalls,
  ...systemCalls,
}
export type Calls = typeof calls

/** The changes that a host announces to its subscribers, including changes made by other hosts. */
export const AppEvent = z.discriminatedUnion('name', [
  z.object({ name: z.literal('run.changed'), run: Run }),
  z.object({ name: z.literal('run.removed'), run: z.string() }),
  /** Carries only the measurements that are new since the run's previous `run.measured` event. */
  Measurements.extend({ name: z.literal('run.measured'), run: z.string() }),
  z.object({ name: z.literal('models.changed') }),
  /** This host's API server has a new key, or serves other models. */
  z.object({ name: z.literal('api.changed'), models: z.array(z.string()) }),
])
export type AppEvent = z.infer<typeof AppEvent>
