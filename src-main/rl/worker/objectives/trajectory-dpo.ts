/** DPO on two episodes of one task. An episode's log-probability is the sum over its own turns. */
import { type Pair, pairLoss, type PairSettings } from '../../../training/objectives/dpo'
import type { Objective } from '../../../training/objectives/objective'
import type { Policy } from '../../../training/policy'
import type { EpisodeRow } from '../episode-rows'
import { predictAll } from './grpo'

export function trajectoryDpo(settings: PairSettings, start: Policy): Objective<EpisodeRow> {
  return {
    async prepare(rows, _, signal) {
      const references = await predictAll(start, rows, signal)
      return (row, passages) => {
        const [ratios, lengths]: [Pair, Pair] = [
          [0, 0],
          [0, 0],
        ]
        const reference = references.get(row)!.values()
        const counted = row.examples.map(({ side, valid }, index) =>
          valid.map((isValid, at) => {
            const ratio = passages[index]![at]! - reference.next().value!
            // An invalid turn is never made likelier, even in the better episode.
            if (side === 0 && !isValid) return 0
            ratios[side]! += ratio
            lengths[side]!++
            return 1
          }),
        )
        const verdict = pairLoss(ratios, lengths, settings)
        const gradients = counted.map((flags, index) =>
          flags.map((flag) => flag * verdict.gradients[row.examples[index]!.side]!),
        )
        return { ...verdict, gradients }
      }
    },
    // The run's own first step may have had no pair.
    divergenceThreshold: () => 4 * pairLoss([0, 0], [1, 1], settings).loss,
  }
}
