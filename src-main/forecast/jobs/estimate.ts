import type { z } from 'zod'
import { type ForecasterCard, Settings } from '../../contract/forecaster'
import { Selection } from '../../contract/grid'
import type { Estimate } from '../../contract/run'
import type { forecasterCalls } from '../../contract/workers/forecaster'
import { Epochs } from '../../datasets/batches'
import { evenRanges } from '../../tensor/ranges'
import { BYTES_FOR_EACH_PARAMETER } from '../../training/memory'
import { emptySums } from '../../training/metric-sums'
import { ForecastLearner } from '../learner'
import { openForecaster, syntheticFrames } from './open'

/** The resident memory of the host process, and of the worker process with its libraries. */
const PROCESS_BYTES = 230 * 2 ** 20
/**
 * How many copies of each frame of a pass are in the JavaScript heap: the frame, its field and its mask, with those
 * that are waiting for the garbage collector.
 */
const HOST_COPIES = 6

type Job = z.infer<typeof forecasterCalls.estimate.input>

/**
 * Estimates a run's memory and time. It measures the memory of one pass on synthetic frames, times a pass of one
 * rollout step and an optimizer update, and scales those times to the whole run.
 */
export async function estimate(job: Job, signal: AbortSignal): Promise<Estimate> {
  const { engine, recipe, grid } = job
  const statistics = { mean: grid.channels.map(() => 0), deviation: grid.channels.map(() => 1) }
  const settings = Settings.strip().parse(recipe)
  const card: ForecasterCard = { version: 1, settings, selection: Selection.parse(recipe), grid, statistics }
  using model = await openForecaster(engine, card)
  using whole = new ForecastLearner(model, syntheticFrames(card), recipe)
  using oneStep = new ForecastLearner(model, syntheticFrames(card), { ...recipe, rollout_steps: 1 })
  const epochs = new Epochs(job.windows, recipe)
  const passes = evenRanges(Math.min(job.windows, recipe.batch_size), whole.pass.windows)
  const starts = Array<number>(passes.at(-1)!.length).fill(0)

  const time = async (work: () => Promise<unknown>) => {
    // The first call is a warm-up, since it also compiles and allocates.
    await work()
    const start = performance.now()
    await work()
    return (performance.now() - start) / 1000
  }
  const pass = await time(() => oneStep.accumulate(starts, signal))
  const update = await time(() => oneStep.gradient.norm().then(() => oneStep.apply(0, 0)))
  // A step that is checkpointed runs forward twice, which adds about a third to its cost.
  const recomputed = (recipe.rollout_steps - whole.pass.segmentSteps) / 3

  using graph = whole.graphFor(starts, emptySums())
  const { rows, columns, channels, input_steps } = model.architecture
  const frames = 4 * HOST_COPIES * starts.length * rows * columns * channels * (input_steps + recipe.rollout_steps)
  const state = BYTES_FOR_EACH_PARAMETER * model.parameters.values.whole.size
  return {
    device: model.device.found.kind,
    warnings: model.device.warnings,
    steps: epochs.steps,
    estimated_mb: Math.round((PROCESS_BYTES + state + frames + graph.measure()) / 2 ** 20),
    estimated_seconds: Math.ceil(epochs.steps * (update + passes.length * pass * (recipe.rollout_steps + recomputed))),
  }
}
