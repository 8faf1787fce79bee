import { WhetstoneError } from '../contract/errors'
import type { LossScore } from '../contract/run'
import { pairScores, type RankedPair } from '../metrics/pairs'
import { addTo, emptySums, meansOf } from './metric-sums'
import type { Objective } from './objectives/objective'
import type { Policy } from './policy'
import { type Rows, trainedTokens } from './rows'

/** Rows are read this many at a time, which is enough to fill micro-batches well. */
const WINDOW = 64

export interface ScoreOptions {
  signal?: AbortSignal | undefined
  onRows?: (done: number, total: number) => void
}

/**
 * Evaluates the policy: returns the mean loss and metrics of an objective over the rows, without training. A model that
 * gives scores is also measured on how it ranks each pair.
 */
export async function score(
  policy: Policy,
  objective: Objective,
  rows: Rows,
  { signal, onRows }: ScoreOptions = {},
): Promise<LossScore> {
  const sums = emptySums()
  const pairs: RankedPair[] | undefined = objective.reads === 'score' ? [] : undefined
  let [done, trained_tokens] = [0, 0]
  onRows?.(done, rows.count)
  while (done < rows.count) {
    const window = Array.from({ length: Math.min(WINDOW, rows.count - done) }, (_, offset) => rows.read(done + offset))
    const lossFn = await objective.prepare(window, policy, signal)
    for await (const [row, readings] of policy.predict(window, signal, objective.reads)) {
      const result = lossFn(row, readings)
      addTo(sums, result)
      const lengths = row.examples.map(trainedTokens)
      if (pairs) pairs[row.index] = { isRight: result.measures!.accuracy === 1, lengths }
      for (const length of lengths) trained_tokens += length
      done++
      onRows?.(done, rows.count)
    }
  }

  if (Number.isFinite(sums.loss))
    return { loss: sums.loss / sums.count, trained_tokens, ...meansOf(sums), ...(pairs && pairScores(pairs)) }
  throw policy.tuning
    ? new WhetstoneError(
        'diverged',
        'With these trained weights the loss is not a finite number.',
        'Train again with a lower learning rate.',
      )
    : new WhetstoneError('bad_model', "The model's loss is not a finite number.", 'Download or convert it again.')
}
