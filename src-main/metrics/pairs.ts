/** How well a reward model ranks pairs, beside the rule that the longer reply wins. */
import { type PairScores, SIMILAR_LENGTH } from '../contract/task-metrics'
import { meanOfRows } from './task/metric'
import { differences, type Measurements, taskScores } from './task/score'

export interface RankedPair {
  /** Whether the chosen reply has the higher score. */
  isRight: boolean
  /** The characters of the chosen and of the rejected reply. */
  lengths: number[]
}

const hasSimilarLengths = ({ lengths }: RankedPair) =>
  Math.min(...lengths) >= SIMILAR_LENGTH.share * Math.max(...lengths)

export function pairScores(pairs: readonly RankedPair[]): PairScores {
  const similar = pairs.filter(hasSimilarLengths)
  const measure = (credit: (pair: RankedPair) => number): Measurements => ({
    accuracy: meanOfRows(pairs.map(credit)),
    [SIMILAR_LENGTH.name]: meanOfRows(similar.map(credit)),
  })
  const model = measure(({ isRight }) => Number(isRight))
  // Between replies of equal length the rule would toss a coin, so those pairs count as half right.
  const longer = measure(({ lengths: [chosen, rejected] }) => (1 + Math.sign(chosen! - rejected!)) / 2)
  return {
    ...taskScores(model),
    scored_rows: pairs.length,
    similar_length_rows: similar.length,
    baselines: [{ name: 'longer', ...taskScores(longer), gain: differences(model, longer) }],
  }
}
