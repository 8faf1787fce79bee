/** Direct preference optimization (Rafailov et al., 2023), and its variant IPO (Azar et al., 2023). */
import type { Recipe } from '../../contract/recipe'
import type { Policy } from '../policy'
import { type Judge, type Objective, sigmoid, type Verdict } from './objective'
import { collapse, Reference } from './reference'

type Settings = Pick<Recipe, 'beta' | 'loss' | 'label_smoothing'>
type Pair = [chosen: number, rejected: number]

/** −log σ(−x), without overflow. */
const softplus = (x: number) => Math.max(x, 0) + Math.log1p(Math.exp(-Math.abs(x)))

const losses: Record<Recipe['loss'], (ratios: Pair, lengths: Pair, settings: Settings) => Omit<Verdict, 'count'>> = {
  sigmoid([chosen, rejected], _, { beta, label_smoothing: doubt }) {
    const margin = beta * (chosen - rejected)
    const slope = beta * (doubt - sigmoid(-margin))
    return { loss: (1 - doubt) * softplus(-margin) + doubt * softplus(margin), slopes: [slope, -slope] }
  },

  ipo([chosen, rejected], [chosenLength, rejectedLength], { beta }) {
    const miss = chosen / chosenLength - rejected / rejectedLength - 1 / (2 * beta)
    return { loss: miss ** 2, slopes: [(2 * miss) / chosenLength, (-2 * miss) / rejectedLength] }
  },
}

export function dpo(settings: Settings, start: Policy, rows: number): Objective {
  const reference = new Reference(start, rows)

  const judge: Judge = (row, logProbabilities) => {
    const ratios = reference.logRatios(row, logProbabilities) as Pair
    const lengths = logProbabilities.map(({ length }) => length) as Pair
    const [chosen_reward, rejected_reward] = ratios.map((ratio) => settings.beta * ratio) as Pair
    const margin = chosen_reward - rejected_reward
    return {
      ...losses[settings.loss](ratios, lengths, settings),
      count: 1,
      measures: { accuracy: Number(margin > 0), margin, chosen_reward, rejected_reward },
    }
  }

  return {
    reference,
    prepare: (batch, _, signal) => reference.learn(batch, signal).then(() => judge),
    hopeless: (firstLoss) => 4 * firstLoss,
    concern: (score) => collapse(score, settings.beta, 2 * rows),
  }
}
