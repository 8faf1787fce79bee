import type { LossFn, Objective } from './objective'

const negativeLogLikelihood: LossFn = (_, [values]) => ({
  loss: values!.reduce((sum, value) => sum - value, 0),
  count: values!.length,
  gradients: [-1],
})

export function crossEntropy(vocabulary: number): Objective {
  return {
    toleratesRounding: true,
    prepare: () => Promise.resolve(negativeLogLikelihood),
    // A uniform guess has a loss of log(vocabulary). Half of that is about the loss of a unigram model.
    divergenceThreshold: (firstLoss) => Math.max(2 * firstLoss, Math.log(vocabulary) / 2),
  }
}
