import { expect, test } from 'vitest'
import { pairScores } from '../../../src-main/metrics/pairs'

test('the longer reply gets half a point for a tie, and pairs within 20% are scored apart', () => {
  const scores = pairScores([
    { isRight: true, lengths: [10, 8] },
    { isRight: false, lengths: [9, 9] },
    { isRight: false, lengths: [8, 10] },
    { isRight: true, lengths: [100, 79] },
    { isRight: true, lengths: [30, 3] },
  ])
  expect(scores).toMatchObject({ scored_rows: 5, similar_length_rows: 3 })
  expect(scores.metrics).toEqual({ accuracy: 0.6, similar_length_accuracy: 1 / 3 })
  expect(scores.baselines[0]!.metrics).toEqual({ accuracy: 0.7, similar_length_accuracy: 0.5 })
  expect(scores.baselines[0]!.gain!.accuracy!.value).toBeCloseTo(-0.1)
  expect(pairScores([{ isRight: true, lengths: [30, 3] }]).metrics).toEqual({ accuracy: 1 })
})
