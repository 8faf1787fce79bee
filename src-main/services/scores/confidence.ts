/** How sure a model is of each reply, and for labels, how well that matches how often it is right. */
import type { Calibration } from '../../contract/results'
import {
  confidenceAt,
  crossFittedConfidences,
  expectedCalibrationError,
  fitTemperature,
  type LabelOutcome,
} from '../../metrics/task/calibration'
import { textOf } from '../../metrics/task/text'
import type { Scored } from './task-scoring'

export interface Confidences {
  /** One for each row. A row that got no reply has 0. */
  confidences: number[]
  /** Null unless the replies are labels. */
  calibration: Calibration | null
}

/** The rows whose replies are labels, each with its index among all the rows. */
function labelOutcomes({ outcomes, rows }: Scored): (LabelOutcome & { index: number })[] {
  return outcomes.flatMap((outcome, index) => {
    if ('refused' in outcome || !outcome.log_probabilities) return []
    const { answer, reply } = rows[index]!
    return { index, log_probabilities: outcome.log_probabilities, right: textOf(answer) === textOf(reply) }
  })
}

/**
 * Rates each reply at `temperature`. A row that helped to fit it, as `wasFitted` says, is rated instead at the
 * temperature that fits the other such rows.
 */
export function rateReplies(scored: Scored, temperature: number, wasFitted: (row: number) => boolean): Confidences {
  const confidences = scored.outcomes.map((outcome) => ('refused' in outcome ? 0 : outcome.confidence))
  const labels = labelOutcomes(scored)
  if (labels.length === 0) return { confidences, calibration: null }

  for (const { index, log_probabilities } of labels) confidences[index] = confidenceAt(log_probabilities, temperature)
  const fitted = labels.filter(({ index }) => wasFitted(index))
  crossFittedConfidences(fitted).forEach((confidence, at) => (confidences[fitted[at]!.index] = confidence))

  const rated = labels.map(({ index, right }) => ({ confidence: confidences[index]!, right }))
  const half = rated.toSorted((one, other) => other.confidence - one.confidence).slice(0, Math.ceil(rated.length / 2))
  const confident_half = half.filter(({ right }) => right).length / half.length
  return { confidences, calibration: { temperature, error: expectedCalibrationError(rated), confident_half } }
}

/** Fits the temperature to these rows, and rates none of them with a temperature that it helped to fit. */
export function calibrateReplies(scored: Scored): Confidences {
  return rateReplies(scored, fitTemperature(labelOutcomes(scored)), () => true)
}
