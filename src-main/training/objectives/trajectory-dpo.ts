/** DPO on two episodes of one task. An episode's log-probability is the sum over its own turns. */
import type { EpisodeRow } from '../episode-rows'
import type { Policy } from '../policy'
import { judgePair, type Pair, type PairSettings } from './dpo'
import { predictAll } from './grpo'
import type { Objective } from './objective'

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
        const verdict = judgePair(ratios, lengths, settings)
        const slopes = counted.map((flags, index) =>
          flags.map((flag) => flag * verdict.slopes[row.examples[index]!.side]!),
        )
        return { ...verdict, slopes }
      }
    },
    // The run's own first step may have had no pair.
    hopeless: () => 4 * judgePair([0, 0], [1, 1], settings).loss,
  }
}
