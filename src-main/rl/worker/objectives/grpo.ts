/** Group relative policy optimization (Shao et al., 2024), with the losses of GSPO and MiniRL (Zheng et al., 2025). */
import type { Recipe } from '../../../contract/recipe'
import type { LossFn, Objective } from '../../../training/objectives/objective'
import type { Policy } from '../../../training/policy'
import type { Reading } from '../../../training/readings'
import { byExample, type EpisodeRow, perToken } from '../episode-rows'
import { cappedRatio, clippedLoss, klEstimate } from './surrogate'

type Settings = Pick<Recipe, 'loss' | 'clip_low' | 'clip_high' | 'kl_weight'>

/** For each row, a reading of each trained token: its log-probability, or a critic's value. */
export type RowReadings = Map<EpisodeRow, number[]>

/** Returns log-probabilities under the policy that began the round, or undefined while that is the current policy. */
export type PredictOld = (rows: EpisodeRow[], signal?: AbortSignal) => Promise<RowReadings | undefined>

const flatten = (sequences: Float32Array[]) => sequences.flatMap((values) => [...values])
const mean = (values: number[]) => values.reduce((sum, value) => sum + value, 0) / values.length

export async function predictAll(
  policy: Policy,
  rows: readonly EpisodeRow[],
  signal?: AbortSignal,
  reading?: Reading,
): Promise<RowReadings> {
  const predicted: RowReadings = new Map()
  for await (const [row, sequences] of policy.predict(rows, signal, reading)) predicted.set(row, flatten(sequences))
  return predicted
}

/** Returns one token's clipped surrogate loss, and its gradient with respect to the token's log-probability. */
function tokenLoss(current: number, logRatio: number, advantage: number, settings: Settings) {
  const result = clippedLoss(logRatio, advantage, settings)
  if (settings.loss !== 'minirl') return result
  const gradient = result.clipped ? 0 : -cappedRatio(logRatio) * advantage
  return { ...result, loss: gradient * current, gradient }
}

/** `reference` is the policy of the KL penalty. */
export function grpo(settings: Settings, reference: Policy, predictOld: PredictOld): Objective<EpisodeRow> {
  const isSequenceLevel = settings.loss === 'gspo'
  // The sampler's log-probabilities serve as the old policy's where it has them for every token. GSPO always recomputes
  // them, because its clip range is narrower than the rounding error between sampler and trainer.
  const usesSampledAsOld = (row: EpisodeRow) =>
    !isSequenceLevel && !row.examples.some(({ sampled }) => sampled.some(Number.isNaN))

  async function prepare(rows: readonly EpisodeRow[], _: Policy, signal?: AbortSignal): Promise<LossFn<EpisodeRow>> {
    const recomputed = await predictOld(
      rows.filter((row) => !usesSampledAsOld(row)),
      signal,
    )
    const referenceLogProbabilities = settings.kl_weight > 0 ? await predictAll(reference, rows, signal) : undefined

    return (row, sequences) => {
      const current = flatten(sequences)
      const sampled = perToken(row, 'sampled')
      const valid = perToken(row, 'valid')
      const old = usesSampledAsOld(row) ? sampled : (recomputed?.get(row) ?? current)
      const logRatios = current.map((value, at) => value - old[at]!)
      const sequenceLogRatio = isSequenceLevel ? mean(logRatios) : undefined
      const weight = isSequenceLevel ? 1 / current.length : 1

      const tokens = current.map((value, at) => {
        // An invalid action is never reinforced, even in an episode with a positive advantage.
        const advantage = valid[at] ? row.advantage : Math.min(0, row.advantage)
        const { loss, gradient, clipped } = tokenLoss(value, sequenceLogRatio ?? logRatios[at]!, advantage, settings)
        const { kl, gradient: klGradient } = klEstimate(value, referenceLogProbabilities?.get(row)![at] ?? value)
        return {
          loss: loss + settings.kl_weight * kl,
          gradient: gradient + settings.kl_weight * klGradient,
          clipped,
          kl,
        }
      })

      const gradients = tokens.map(({ gradient }) => weight * gradient)
      const mismatch = mean(current.map((value, at) => Math.abs(value - sampled[at]!)))
      return {
        loss: weight * tokens.reduce((sum, { loss }) => sum + loss, 0),
        count: isSequenceLevel ? 1 : current.length,
        gradients: byExample(sequences, gradients),
        measures: {
          clipped: mean(tokens.map(({ clipped }) => Number(clipped))),
          ...(referenceLogProbabilities && { kl: mean(tokens.map(({ kl }) => kl)) }),
          ...(!Number.isNaN(mismatch) && { mismatch }),
        },
      }
    }
  }

  // The loss stays near zero however well or badly training goes, so it cannot show divergence.
  return { prepare, divergenceThreshold: () => Infinity }
}
