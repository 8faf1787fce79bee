/**
 * On-policy distillation. A token's advantage is log p_teacher − log p_student, undiscounted, so the step lowers the
 * reverse KL divergence at each place that the student's own replies reach.
 */
import { mean } from '../../../metrics/measure'
import type { LossFn, Objective } from '../../../training/objectives/objective'
import { byExample, type EpisodeRow, perToken } from '../episode-rows'
import { clippedLoss, type ClipSettings } from './surrogate'

export function reverseKl(settings: ClipSettings): Objective<EpisodeRow> {
  const lossFn: LossFn<EpisodeRow> = (row, sequences) => {
    const current = sequences.flatMap((values) => [...values])
    const [teacher, sampled] = [perToken(row, 'taught'), perToken(row, 'sampled')]
    // The student's term is the trainer's own. The sampler rounds otherwise, which would pass for a disagreement.
    const advantages = current.map((value, at) => teacher[at]! - value)
    const tokens = current.map((value, at) => clippedLoss(value - sampled[at]!, advantages[at]!, settings))
    const [count, reward] = [current.length, mean(advantages)]
    return {
      loss: count * mean(tokens.map(({ loss }) => loss)),
      count,
      gradients: byExample(
        sequences,
        tokens.map(({ gradient }) => gradient),
      ),
      measures: {
        reward,
        kl: -reward,
        clipped: mean(tokens.map(({ clipped }) => Number(clipped))),
        mismatch: mean(current.map((value, at) => Math.abs(value - sampled[at]!))),
      },
      weight: count,
    }
  }
  // The first loss depends on which few replies were drawn, so it is no guide to divergence.
  return { prepare: () => Promise.resolve(lossFn), divergenceThreshold: () => Infinity }
}
