/**
 * Proximal policy optimization (Schulman et al., 2017), with a KL penalty in each token's reward (Ziegler et al., 2019).
 * Each token that the agent generated is one action. The turns of an episode form one run of actions, which skips the
 * tokens of prompts and observations.
 */
import type { Recipe } from '../../../contract/recipe'
import type { BatchTotals } from '../../../training/loop'
import type { Objective } from '../../../training/objectives/objective'
import type { Policy } from '../../../training/policy'
import type { Appraisal, Critic } from '../critic'
import { byExample, type EpisodeRow, perToken } from '../episode-rows'
import { discountedReturns } from './gae'
import { predictAll, type PredictOld } from './grpo'
import { clippedLoss, type ClipSettings, klEstimate } from './surrogate'

type Settings = ClipSettings & Pick<Recipe, 'kl_weight' | 'gamma' | 'value_weight'>

/** What the policy's loss needs to know of one episode. The arrays have an entry for each trained token. */
interface Assessment extends Appraisal {
  /** Log-probabilities under the old policy and under the reference. */
  old: number[]
  reference: number[]
  /** The discounted sum of the rewards that followed. */
  returns: number[]
}

/** Added to the advantages' variance, so that a batch of equal advantages is not divided by zero. */
const EPSILON = 1e-8

const total = (values: readonly number[]) => values.reduce((sum, value) => sum + value, 0)

/** The sums from which the mean and the variance of a series over all ranks follow. */
const sumsOf = (name: string, values: number[]): BatchTotals => ({
  [name]: total(values),
  [`${name} squared`]: total(values.map((value) => value ** 2)),
})

/** The mean and the sample variance of a series that `sumsOf` summed. */
function momentsOf(name: string, totals: BatchTotals) {
  const count = totals.tokens!
  const mean = totals[name]! / count
  return { mean, variance: Math.max(0, totals[`${name} squared`]! - count * mean ** 2) / Math.max(1, count - 1) }
}

/**
 * The share of the returns' variance that the critic predicted. It is measured against the rewards that really
 * followed, since the critic's own targets hold its values and would flatter it.
 */
function explainedVariance(totals: BatchTotals): number | undefined {
  const { variance } = momentsOf('returns', totals)
  return variance > EPSILON ? 1 - momentsOf('errors', totals).variance / variance : undefined
}

export function ppo(
  settings: Settings,
  referencePolicy: Policy,
  predictOld: PredictOld,
  critic: Critic,
): Objective<EpisodeRow> {
  /** Of the latest batch, by row index. */
  const assessments = new Map<number, Assessment>()

  /** The sampler's log-probabilities serve as the old policy's, except in an episode that was sampled with a hint. */
  async function oldLogProbabilities(rows: readonly EpisodeRow[], policy: Policy, signal?: AbortSignal) {
    const hinted = rows.filter((row) => perToken(row, 'sampled').some(Number.isNaN))
    const recomputed = (await predictOld(hinted, signal)) ?? (await predictAll(policy, hinted, signal))
    return new Map(rows.map((row) => [row, recomputed.get(row) ?? perToken(row, 'sampled')]))
  }

  /**
   * Finds each token's reward and advantage. The same pass leaves the critic's gradient in place, since its loss needs
   * nothing from the other ranks.
   */
  async function batchStatistic(rows: readonly EpisodeRow[], policy: Policy, signal?: AbortSignal) {
    const old = await oldLogProbabilities(rows, policy, signal)
    const reference = await predictAll(referencePolicy, rows, signal)
    const rewardsOf = (row: EpisodeRow) =>
      perToken(row, 'rewards').map(
        (reward, at) => reward - settings.kl_weight * (old.get(row)![at]! - reference.get(row)![at]!),
      )
    const appraisals = await critic.accumulate(rows, rewardsOf, signal)

    assessments.clear()
    for (const row of rows) {
      const returns = discountedReturns(rewardsOf(row), settings.gamma)
      assessments.set(row.index, {
        ...appraisals.get(row)!,
        old: old.get(row)!,
        reference: reference.get(row)!,
        returns,
      })
    }
    const all = [...assessments.values()]
    const advantages = all.flatMap(({ advantages }) => advantages)
    const returns = all.flatMap(({ returns }) => returns)
    const errors = all.flatMap(({ values }) => values).map((value, at) => returns[at]! - value)
    return {
      tokens: advantages.length,
      ...sumsOf('advantages', advantages),
      ...sumsOf('returns', returns),
      ...sumsOf('errors', errors),
    }
  }

  return {
    batchStatistic,
    async prepare(rows, policy, signal, totalsOfRanks) {
      const totals = totalsOfRanks ?? (await batchStatistic(rows, policy, signal))
      const { mean, variance } = momentsOf('advantages', totals)
      const explained_variance = explainedVariance(totals)

      return (row, sequences) => {
        const { old, reference, advantages, loss: criticLoss } = assessments.get(row.index)!
        const current = sequences.flatMap((values) => [...values])
        const [valid, sampled] = [perToken(row, 'valid'), perToken(row, 'sampled')]
        const tokens = current.map((value, at) => {
          const whitened = (advantages[at]! - mean) / Math.sqrt(variance + EPSILON)
          // An invalid action is never reinforced, even where the critic expected worse.
          return clippedLoss(value - old[at]!, valid[at] ? whitened : Math.min(0, whitened), settings)
        })
        const count = current.length
        const mismatch = total(current.map((value, at) => Math.abs(value - sampled[at]!))) / count
        return {
          loss: total(tokens.map(({ loss }) => loss)) + settings.value_weight * criticLoss,
          count,
          gradients: byExample(
            sequences,
            tokens.map(({ gradient }) => gradient),
          ),
          measures: {
            clipped: tokens.filter(({ clipped }) => clipped).length / count,
            kl: total(current.map((value, at) => klEstimate(value, reference[at]!).kl)) / count,
            value_loss: criticLoss / count,
            ...(explained_variance !== undefined && { explained_variance }),
            ...(!Number.isNaN(mismatch) && { mismatch }),
          },
        }
      }
    },
    // The policy's loss stays near zero, and the critic's follows the scale of the rewards, so neither shows divergence.
    divergenceThreshold: () => Infinity,
  }
}
