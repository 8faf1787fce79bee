/** Group relative policy optimization (Shao et al., 2024), with the losses of GSPO and MiniRL (Zheng et al., 2025). */
import type { Recipe } from '../../../contract/recipe'
import type { LossFn, Objective } from '../../../training/objectives/objective'
import type { Policy } from '../../../training/policy'
import type { EpisodeRow } from '../episode-rows'

type Settings = Pick<Recipe, 'loss' | 'clip_low' | 'clip_high' | 'kl_weight'>

/** For each row, one value for each trained token. */
export type Predicted = Map<EpisodeRow, number[]>

const MAX_LOG_RATIO = 10

const flat = (passages: Float32Array[]) => passages.flatMap((values) => [...values])
const mean = (values: number[]) => values.reduce((sum, value) => sum + value, 0) / values.length

export async function predictAll(
  policy: Policy,
  rows: readonly EpisodeRow[],
  signal?: AbortSignal,
): Promise<Predicted> {
  const predicted: Predicted = new Map()
  for await (const [row, passages] of policy.predict(rows, signal)) predicted.set(row, flat(passages))
  return predicted
}

/** One token's loss, and its derivative by the token's log-probability. */
function judgeToken(now: number, logRatio: number, advantage: number, { loss, clip_low, clip_high }: Settings) {
  const ratio = Math.exp(Math.min(logRatio, MAX_LOG_RATIO))
  const bounded = Math.min(Math.max(ratio, 1 - clip_low), 1 + clip_high)
  const clipped = bounded * advantage < ratio * advantage
  const slope = clipped ? 0 : -ratio * advantage
  if (loss === 'minirl') return { loss: slope * now, slope, clipped }
  return { loss: clipped ? -bounded * advantage : slope, slope: logRatio > MAX_LOG_RATIO ? 0 : slope, clipped }
}

/**
 * `start` is the reference. `recompute` gives the log-probabilities under the policy that the round began with, or
 * nothing while that is still the policy being trained.
 */
export function grpo(
  settings: Settings,
  start: Policy,
  recompute: (rows: EpisodeRow[], signal?: AbortSignal) => Promise<Predicted | undefined>,
): Objective<EpisodeRow> {
  const bySequence = settings.loss === 'gspo'
  // GSPO's clip is narrower than the rounding between sampler and trainer.
  const trustsSampler = (row: EpisodeRow) =>
    !bySequence && !row.examples.some(({ sampled }) => sampled.some(Number.isNaN))

  async function prepare(rows: readonly EpisodeRow[], _: Policy, signal?: AbortSignal): Promise<LossFn<EpisodeRow>> {
    const recomputed = await recompute(
      rows.filter((row) => !trustsSampler(row)),
      signal,
    )
    const references = settings.kl_weight > 0 ? await predictAll(start, rows, signal) : undefined

    return (row, passages) => {
      const now = flat(passages)
      const sampled = row.examples.flatMap((passage) => passage.sampled)
      const valid = row.examples.flatMap((passage) => passage.valid)
      const old = trustsSampler(row) ? sampled : (recomputed?.get(row) ?? now)
      const logRatios = now.map((value, at) => value - old[at]!)
      const shared = bySequence ? mean(logRatios) : undefined
      const weight = bySequence ? 1 / now.length : 1

      const tokens = now.map((value, at) => {
        const advantage = valid[at] ? row.advantage : Math.min(0, row.advantage)
        const { loss, slope, clipped } = judgeToken(value, shared ?? logRatios[at]!, advantage, settings)
        const gap = Math.min((references?.get(row)![at] ?? value) - value, MAX_LOG_RATIO)
        const kl = Math.expm1(gap) - gap
        const pull = gap < MAX_LOG_RATIO ? -Math.expm1(gap) : 0
        return { loss: loss + settings.kl_weight * kl, slope: slope + settings.kl_weight * pull, clipped, kl }
      })

      const gradients = tokens.map(({ slope }) => weight * slope)
      const mismatch = mean(now.map((value, at) => Math.abs(value - sampled[at]!)))
      return {
        loss: weight * tokens.reduce((sum, { loss }) => sum + loss, 0),
        count: bySequence ? 1 : now.length,
        gradients: passages.map(({ length }) => gradients.splice(0, length)),
        measures: {
          clipped: mean(tokens.map(({ clipped }) => Number(clipped))),
          ...(references && { kl: mean(tokens.map(({ kl }) => kl)) }),
          ...(!Number.isNaN(mismatch) && { mismatch }),
        },
      }
    }
  }

  // Its loss hovers about zero however well or badly training goes.
  return { prepare, divergenceThreshold: () => Infinity }
}
