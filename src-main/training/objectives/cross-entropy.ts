import type { Judge, Objective } from './objective'

const judge: Judge = (_, [values]) => ({
  loss: values!.reduce((sum, value) => sum - value, 0),
  count: values!.length,
  slopes: [-1],
})

export function crossEntropy(vocabulary: number): Objective {
  return {
    prepare: () => Promise.resolve(judge),
    // Half of a blind guess's loss is about that of a model which knows only how common each token is.
    hopeless: (firstLoss) => Math.max(2 * firstLoss, Math.log(vocabulary) / 2),
  }
}
