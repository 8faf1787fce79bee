/** Knowledge distillation (Hinton et al., 2015) at temperature 1, on the teacher's likeliest tokens and the rest. */
import { crossEntropy } from './cross-entropy'
import type { LossFn, Objective } from './objective'

const divergence: LossFn = (_, [negated]) => {
  const [loss, count] = [negated!.reduce((sum, value) => sum - value, 0), negated!.length]
  return { loss, count, gradients: [-1], measures: { kl: loss / count }, weight: count }
}

/** It does not tolerate rounding, which the loss would take for a difference between the student and the teacher. */
export function forwardKl(vocabulary: number): Objective {
  return {
    reads: 'topK',
    prepare: () => Promise.resolve(divergence),
    divergenceThreshold: (firstLoss) => crossEntropy(vocabulary).divergenceThreshold(firstLoss),
  }
}
