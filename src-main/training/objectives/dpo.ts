/** Direct preference optimization (Rafailov et al., 2023), and its variant IPO (Azar et al., 2023). */
import type { Recipe } from '../../contract/recipe'
import type { Policy } from '../policy'
import { sigmoid, softplus } from './math'
import type { LossFn, Objective } from './objective'
import { collapseWarning, ReferenceCache } from './reference'

export type PairSettings = Pick<Recipe, 'beta' | 'loss' | 'label_smoothing'>
export type Pair = [chosen: number, rejected: number]

type PairLoss = (logRatios: Pair, lengths: Pair, settings: PairSettings) => { loss: number; gradients: Pair }

const sigmoidLoss: PairLoss = ([chosen, rejected], _, { beta, label_smoothing: smoothing }) => {
  const margin = beta * (chosen - rejected)
  const gradient = beta * (smoothing - sigmoid(-margin))
  return { loss: (1 - smoothing) * softplus(-margin) + smoothing * softplus(margin), gradients: [gradient, -gradient] }
}

const ipoLoss: PairLoss = ([chosen, rejected], [chosenLength, rejectedLength], { beta }) => {
  const residual = chosen / chosenLength - rejected / rejectedLength - 1 / (2 * beta)
  return { loss: residual ** 2, gradients: [(2 * residual) / chosenLength, (-2 * residual) / rejectedLength] }
}

/**
 * Returns one pair's loss, gradients and metrics. `logRatios` holds log π(y|x) − log π_ref(y|x) for the chosen and the
 * rejected reply, and `lengths` their trained tokens.
 */
export function pairLoss(logRatios: Pair, lengths: Pair, settings: PairSettings) {
  const [chosen_reward, rejected_reward] = logRatios.map((logRatio) => settings.beta * logRatio) as Pair
  const margin = chosen_reward - rejected_reward
  return {
    ...(settings.loss === 'ipo' ? ipoLoss : sigmoidLoss)(logRatios, lengths, settings),
    count: 1,
    measures: { accuracy: Number(margin > 0), margin, chosen_reward, rejected_reward },
  }
}

export function dpo(settings: PairSettings, referencePolicy: Policy, rowCount: number): Objective {
  const referenceCache = new ReferenceCache(referencePolicy, rowCount)

  const lossFn: LossFn = (row, logProbabilities) => {
    const lengths = logProbabilities.map(({ length }) => length) as Pair
    return pairLoss(referenceCache.logRatios(row, logProbabilities) as Pair, lengths, settings)
  }

  return {
    referenceCache,
    prepare: (batch, _, signal) => referenceCache.precompute(batch, signal).then(() => lossFn),
    divergenceThreshold: (firstLoss) => 4 * firstLoss,
    warning: (score) => collapseWarning(score, settings.beta, 2 * rowCount),
  }
}
