/** Temperature scaling, which makes a label's confidence match how often such labels are right. */
import type { Calibration } from '../../contract/results'

/** A `Prediction`'s log-probabilities, the chosen label's first, and whether that label was right. */
export interface LabelOutcome {
  log_probabilities: readonly number[]
  right: boolean
}

export interface RatedRow {
  confidence: number
  right: boolean
}

/** A fitted temperature lies between this and its reciprocal. */
export const MAX_TEMPERATURE = 10
/** The loss is computed at evenly spaced logarithms of the temperature, this many on each side of 0. */
const STEPS = 24
const STEP = Math.log(MAX_TEMPERATURE) / STEPS
const GRID = Array.from({ length: 2 * STEPS + 1 }, (_, index) => (index - STEPS) * STEP)
/** The deviation of a normal prior on the logarithm. It keeps the temperature near 1 until the rows say otherwise. */
const PRIOR_DEVIATION = Math.LN2
/** No probability counts as less than this, which bounds what one mislabelled row can cost. */
const LEAST_PROBABILITY = 1e-9
const BINS = 10

/** The chosen label's probability once every log-probability is divided by `temperature`. */
export function confidenceAt(log_probabilities: readonly number[], temperature: number): number {
  const chosen = log_probabilities[0]!
  let total = 1
  for (let rival = 1; rival < log_probabilities.length; rival++)
    total += Math.exp((log_probabilities[rival]! - chosen) / temperature)
  return 1 / total
}

/**
 * A row's log loss at each point of the grid, in a fit to `rows` rows. Only whether the label was right is scored, since
 * rivals may share an entry. As in Platt scaling the target stops short of 0 and 1, so that a sample with no wrong row
 * does not drive every confidence to 1.
 */
function lossesOf({ log_probabilities, right }: LabelOutcome, rows: number): number[] {
  const target = (right ? rows + 1 : 1) / (rows + 2)
  const surprise = (probability: number) => -Math.log(Math.max(probability, LEAST_PROBABILITY))
  return GRID.map((point) => {
    const confidence = confidenceAt(log_probabilities, Math.exp(point))
    return target * surprise(confidence) + (1 - target) * surprise(1 - confidence)
  })
}

/** The prior's loss plus the rows', at each point of the grid. */
function totalOf(losses: readonly number[][]): number[] {
  return GRID.map((point, at) => losses.reduce((sum, row) => sum + row[at]!, (point / PRIOR_DEVIATION) ** 2 / 2))
}

/** Finds the grid's best point, and refines it with a parabola through its neighbours. */
function bestTemperature(total: readonly number[]): number {
  const best = total.indexOf(Math.min(...total))
  if (best === 0) return 1 / MAX_TEMPERATURE
  if (best === GRID.length - 1) return MAX_TEMPERATURE
  const [before, at, after] = [total[best - 1]!, total[best]!, total[best + 1]!]
  return Math.exp(GRID[best]! + (STEP * (before - after)) / (2 * (before - 2 * at + after)))
}

/** The temperature under which these outcomes are likeliest. With no rows it is 1. */
export function fitTemperature(rows: readonly LabelOutcome[]): number {
  return bestTemperature(totalOf(rows.map((row) => lossesOf(row, rows.length))))
}

/** Each row's confidence, at the temperature that fits all the other rows. No row's outcome affects its own. */
export function crossFittedConfidences(rows: readonly LabelOutcome[]): number[] {
  const losses = rows.map((row) => lossesOf(row, rows.length - 1))
  const total = totalOf(losses)
  return rows.map(({ log_probabilities }, row) =>
    confidenceAt(log_probabilities, bestTemperature(total.map((loss, at) => loss - losses[row]![at]!))),
  )
}

/** The gap between confidence and accuracy in ten bins of equal width, averaged over the rows. */
export function expectedCalibrationError(rows: readonly RatedRow[]): number {
  const gaps = new Float64Array(BINS)
  for (const { confidence, right } of rows)
    gaps[Math.max(0, Math.ceil(confidence * BINS) - 1)]! += confidence - Number(right)
  return gaps.reduce((sum, gap) => sum + Math.abs(gap), 0) / Math.max(rows.length, 1)
}

/**
 * Calibrates on held-out rows. `temperature` fits them all, and is the one to use on new rows. `confidences` and `error`
 * are cross-fitted, so they are fair to report for these rows.
 */
export function calibrate(rows: readonly LabelOutcome[]): Calibration & { confidences: number[] } {
  const confidences = crossFittedConfidences(rows)
  const error = expectedCalibrationError(rows.map(({ right }, row) => ({ confidence: confidences[row]!, right })))
  return { temperature: fitTemperature(rows), error, confidences }
}
