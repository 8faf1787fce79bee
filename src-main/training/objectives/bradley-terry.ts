/** The loss of a reward model: a reply is preferred with the probability σ(its score − the other reply's score). */
import { sigmoid, softplus } from './math'
import type { LossFn, Objective } from './objective'

/** Pairs fix only the differences between scores. A penalty on their sum keeps them near 0 (Eisenstein et al., 2023). */
const CENTRING_WEIGHT = 0.01

const lossFn: LossFn = (_, scores) => {
  const [chosen, rejected] = [scores[0]![0]!, scores[1]![0]!]
  const [margin, sum] = [chosen - rejected, chosen + rejected]
  const [ranking, centring] = [sigmoid(-margin), 2 * CENTRING_WEIGHT * sum]
  return {
    loss: softplus(-margin) + CENTRING_WEIGHT * sum ** 2,
    count: 1,
    gradients: [centring - ranking, centring + ranking],
    measures: { accuracy: Number(margin > 0), margin, chosen_reward: chosen, rejected_reward: rejected },
  }
}

export function bradleyTerry(): Objective {
  return {
    reads: 'score',
    toleratesRounding: true,
    prepare: () => Promise.resolve(lossFn),
    // A first batch may be lucky, so the limit is never lower than a multiple of a guess's loss.
    divergenceThreshold: (firstLoss) => 4 * Math.max(firstLoss, Math.LN2),
  }
}
