/** Scores forecasts from held-out frames against two baselines: persistence (no change) and climatology (the mean). */
import { WhetstoneError } from '../contract/errors'
import type { Attributes } from '../contract/grid'
import type { Progress } from '../contract/progress'
import type { Recipe } from '../contract/recipe'
import { evenRanges } from '../tensor/ranges'
import type { Forecaster } from './forecaster'
import { isDegrees } from './grids/conventions'
import type { Contents, FrameFile } from './grids/frame-file'
import { type Frames, toFrame, windowAt } from './windows'

/**
 * Scoring uses evenly spaced starting frames: as many as make `cells` grid cells in all, or `starts` if that is more.
 */
const SCORED = { cells: 2 ** 20, starts: 32 }

/** Rolls the model out for `steps` steps. At each lead time it yields one forecast frame for each of `starts`. */
export async function* forecasts(
  model: Forecaster,
  frames: Frames,
  starts: number[],
  steps: number,
  signal?: AbortSignal,
) {
  const window = windowAt(frames, starts, model, 0)
  for (let lead = 1; lead <= steps; lead++) {
    const next = await model.predict(window, signal)
    // Masking multiplies by zero, which leaves a NaN as it is. Without this check, a NaN from divergence would look
    // like a missing cell, such as land.
    if (!next.every(Number.isFinite)) {
      const hint = 'Forecast fewer steps, or fine-tune with more `rollout_steps` at a lower learning rate.'
      throw new WhetstoneError('diverged', `The forecast is no longer a finite number at step ${lead}.`, hint)
    }
    window.inputs = [...window.inputs.slice(1), next]
    yield starts.map((_, sample) => toFrame(next, window.mask, sample, model))
  }
}

/**
 * Sums of squared errors for each channel at one lead time. They are weighted by latitude, apart from the `unweighted`
 * sums and `count`.
 */
class ErrorSums {
  readonly sums

  constructor(private readonly channels: number) {
    const zeros = () => new Float64Array(channels)
    const weighted = { model: zeros(), persistence: zeros(), climatology: zeros() }
    const weights = { weight: zeros(), climatologyWeight: zeros() }
    this.sums = { ...weighted, ...weights, unweightedModel: zeros(), unweightedPersistence: zeros(), count: zeros() }
  }

  add(
    truth: Float32Array,
    forecast: Float32Array,
    last: Float32Array,
    climatology: Float32Array,
    weights: number[],
  ): void {
    const { sums, channels } = this
    for (let index = 0; index < truth.length; index++) {
      const error = (forecast[index]! - truth[index]!) ** 2
      if (Number.isNaN(error)) continue
      const [channel, change] = [index % channels, (last[index]! - truth[index]!) ** 2]
      const weight = weights[Math.floor(index / channels)]!
      sums.model[channel]! += weight * error
      sums.persistence[channel]! += weight * change
      sums.weight[channel]! += weight
      sums.unweightedModel[channel]! += error
      sums.unweightedPersistence[channel]! += change
      sums.count[channel]!++
      // A cell that was missing throughout the training period has no climatology.
      if (Number.isNaN(climatology[index])) continue
      sums.climatology[channel]! += weight * (climatology[index]! - truth[index]!) ** 2
      sums.climatologyWeight[channel]! += weight
    }
  }

  rmse(of: 'model' | 'persistence' | 'climatology', channel: number): number | null {
    const weight = this.sums[of === 'climatology' ? 'climatologyWeight' : 'weight'][channel]!
    return weight > 0 ? Math.sqrt(this.sums[of][channel]! / weight) : null
  }
}

const sum = (values: ArrayLike<number>) => Array.from(values).reduce((total, value) => total + value, 0)

/** Returns each cell's area weight: the cosine of its latitude, or 1 if the latitude is not known. */
function weightsOf({ grid: { height, width }, companions }: Contents): number[] {
  const plane = companions.find(
    ({ kind, name, attributes }) => kind === 'plane' && isDegrees('lat', name, attributes as Attributes),
  )
  const latitudes = plane?.values ?? height.values.flatMap((y) => width.values.map(() => (height.geographic ? y : 0)))
  return latitudes.map((degrees) => Math.max(0, Math.cos(((degrees ?? 0) * Math.PI) / 180)))
}

export interface Scoring extends Pick<Recipe, 'rollout_steps' | 'lead_steps'> {
  /** The training frames, which hold the climatology. */
  train: FrameFile
  signal?: AbortSignal
  report?: (progress: Progress) => void
}

/** Scores a model on `frames`. Each lead time is scored from every start that has a true frame that far ahead. */
export async function score(model: Forecaster, frames: FrameFile, scoring: Scoring) {
  const { grid, statistics } = model.card
  const { input_steps, rows, columns, channels } = model.architecture
  const all = frames.starts(input_steps + 1)
  const maxStarts = Math.max(SCORED.starts, SCORED.cells / (rows * columns))
  const starts = evenRanges(all.length, Math.ceil(all.length / maxStarts)).map(({ start }) => all[start]!)
  const reach = (start: number) => frames.runLength(start) - input_steps
  const steps = Math.max(scoring.rollout_steps, scoring.lead_steps)
  const weights = weightsOf(frames.contents)

  const byLead: ErrorSums[] = []
  for (const { start: first, length } of evenRanges(starts.length, model.planPass(1).windows)) {
    scoring.report?.({ label: 'Scoring the forecasts', done: first, total: starts.length, unit: 'forecasts' })
    const some = starts.slice(first, first + length)
    const lasts = some.map((start) => frames.read(start + input_steps - 1))
    let lead = 0
    for await (const predicted of forecasts(
      model,
      frames,
      some,
      Math.min(steps, Math.max(...some.map(reach))),
      scoring.signal,
    )) {
      const errors = (byLead[lead] ??= new ErrorSums(channels))
      some.forEach((start, sample) => {
        if (lead >= reach(start)) return
        const index = start + input_steps + lead
        errors.add(
          frames.read(index),
          predicted[sample]!,
          lasts[sample]!,
          scoring.train.climatology(frames.month(index)),
          weights,
        )
      })
      lead++
    }
  }

  const trained = byLead.slice(0, scoring.rollout_steps).map(({ sums }) => sums)
  const count = sum(trained.map((sums) => sum(sums.count)))
  if (count === 0) {
    const message = `There is nothing to score: that takes ${input_steps + 1} frames in a row, with values in the same cells.`
    throw new WhetstoneError('no_usable_rows', message, 'Use a longer period, or hold more of it out.')
  }
  const loss = (of: 'unweightedModel' | 'unweightedPersistence') =>
    sum(trained.map((sums) => sum(sums[of].map((total, channel) => total / statistics.deviation[channel]! ** 2)))) /
    count
  /**
   * The RMSE at the first lead time. Channels have different units, so if there are several, each one's RMSE is divided
   * by its standard deviation.
   */
  const overall = (of: 'model' | 'persistence') => {
    const each = statistics.deviation.flatMap((deviation, channel) => {
      const rmse = byLead[0]!.rmse(of, channel)
      return rmse === null ? [] : (channels > 1 ? rmse / deviation : rmse) ** 2
    })
    return Math.sqrt(sum(each) / Math.max(1, each.length))
  }
  return {
    ...{ loss: loss('unweightedModel'), base_loss: loss('unweightedPersistence'), rows: starts.length },
    ...{ rmse: overall('model'), persistence_rmse: overall('persistence') },
    channels: grid.channels.map(({ name, attributes }, channel) => ({
      name,
      units: attributes.units ?? '',
      rmse: byLead.map((errors) => errors.rmse('model', channel)),
      persistence_rmse: byLead.map((errors) => errors.rmse('persistence', channel)),
      climatology_rmse: byLead.map((errors) => errors.rmse('climatology', channel)),
    })),
  }
}
