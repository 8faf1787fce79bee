/** Direct preference optimization (Rafailov et al., 2023), and its variant IPO (Azar et al., 2023). */
import type { Recipe } from '../../contract/recipe'
import type { Policy } from '../policy'
import { sigmoid } from './math'
import type { LossFn, Objective } from './objective'
import { collapse, Reference } from './reference'

export type PairSettings = Pick<Recipe, 'beta' | 'loss' | 'label_smoothing'>
export type Pair = [chosen: number, rejected: number]

/** −log σ(−x), without overflow. */
const softplus = (x: number) => Math.max(x, 0) + Math.log1p(Math.exp(-Math.abs(x)))

type PairLoss = (ratios: Pair, lengths: Pair, settings: PairSettings) => { loss: number; gradients: Pair }

const sigmoidLoss: PairLoss = ([chosen, rejected], _, { beta, label_smoothing: doubt }) => {
  const margin = beta * (chosen - rejected)
  const slope = beta * (doubt - sigmoid(-margin))
  return { loss: (1 - doubt) * softplus(-margin) + doubt * softplus(margin), gradients: [slope, -slope] }
}

const ipoLoss: PairLoss = ([chosen, rejected], [chosenLength, rejectedLength], { beta }) => {
  const miss = chosen / chosenLength - rejected / rejectedLength - 1 / (2 * beta)
  return { loss: miss ** 2, gradients: [(2 * miss) / chosenLength, (-2 * miss) / rejectedLength] }
}

/** `ratios` are the logs of each side's probability over its probability under the reference. */
export function pairLoss(ratios: Pair, lengths: Pair, settings: PairSettings) {
  const [chosen_reward, rejected_reward] = ratios.map((ratio) => settings.beta * ratio) as Pair
  const margin = chosen_reward - rejected_reward
  return {
    ...(settings.loss === 'ipo' ? ipoLoss : sigmoidLoss)(ratios, lengths, settings),
    count: 1,
    measures: { accuracy: Number(margin > 0), margin, chosen_reward, rejected_reward },
  }
}

export function dpo(settings: PairSettings, start: Policy, rows: number): Objective {
  const reference = new Reference(start, rows)

  const judge: LossFn = (row, logProbabilities) => {
    const lengths = logProbabilities.map(({ length }) => length) as Pair
    return pairLoss(reference.logRatios(row, logProbabilities) as Pair, lengths, settings)
  }

  return {
    reference,
    prepare: (batch, _, signal) => reference.learn(batch, signal).then(() => judge),
    divergenceThreshold: (firstLoss) => 4 * firstLoss,
    warning: (score) => collapse(score, settings.beta, 2 * rows),
  }
}
