import type { LossFn, Objective } from './objective'

const judge: LossFn = (_, [values]) => ({
  loss: values!.reduce((sum, value) => sum - value, 0),
  count: values!.length,
  gradients: [-1],
})

export function crossEntropy(vocabulary: number): Objective {
  return {
    prepare: () => Promise.resolve(judge),
    // Half of a blind guess's loss is about that of a model which knows only how common each token is.
    divergenceThreshold: (firstLoss) => Math.max(2 * firstLoss, Math.log(vocabulary) / 2),
  }
}
