/** DPO on two episodes of one task. An episode's log-probability is the sum over its own turns. */
import { type Pair, pairLoss, type PairSettings } from '../../../training/objectives/dpo'
import type { Objective } from '../../../training/objectives/objective'
import type { Policy } from '../../../training/policy'
import type { EpisodeRow } from '../episode-rows'
import { predictAll } from './grpo'
import { meanKl } from './surrogate'

export function trajectoryDpo(settings: PairSettings, reference: Policy): Objective<EpisodeRow> {
  return {
    async prepare(rows, _, signal) {
      const referenceLogProbabilities = await predictAll(reference, rows, signal)
      return (row, sequences) => {
        const [logRatios, lengths]: [Pair, Pair] = [
          [0, 0],
          [0, 0],
        ]
        const referenceValues = referenceLogProbabilities.get(row)!.values()
        const masks = row.examples.map(({ side, valid }, index) =>
          valid.map((isValid, at) => {
            const logRatio = sequences[index]![at]! - referenceValues.next().value!
            // An invalid action is never reinforced, so its tokens are masked out of the chosen episode.
            if (side === 0 && !isValid) return 0
            logRatios[side]! += logRatio
            lengths[side]!++
            return 1
          }),
        )
        const result = pairLoss(logRatios, lengths, settings)
        const gradients = masks.map((mask, index) =>
          mask.map((weight) => weight * result.gradients[row.examples[index]!.side]!),
        )
        const kl = meanKl(
          sequences.flatMap((values) => [...values]),
          referenceLogProbabilities.get(row)!,
        )
        return { ...result, gradients, measures: { ...result.measures, kl } }
      }
    },
    // Four times the loss of an untrained policy. The run's first loss is no guide, as that step may have had no pair.
    divergenceThreshold: () => 4 * pairLoss([0, 0], [1, 1], settings).loss,
  }
}
