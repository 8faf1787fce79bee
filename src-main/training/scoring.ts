import { WhetstoneError } from '../contract/errors'
import type { LossScore } from '../contract/run'
import { addTo, emptySums, meansOf } from './metric-sums'
import type { Objective } from './objectives/objective'
import { PairTally } from './pair-tally'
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
  using pairs = objective.reads === 'score' ? new PairTally(policy.model.gguf.path) : undefined
  let [done, trained_tokens] = [0, 0]
  onRows?.(done, rows.count)
  while (done < rows.count) {
    const window = Array.from({ length: Math.min(WINDOW, rows.count - done) }, (_, offset) => rows.read(done + offset))
    const lossFn = await objective.prepare(window, policy, signal)
    for await (const [row, readings] of policy.predict(window, signal, objective.reads)) {
      addTo(sums, lossFn(row, readings))
      pairs?.add(row, readings)
      for (const example of row.examples) trained_tokens += trainedTokens(example)
      done++
      onRows?.(done, rows.count)
    }
  }

  if (Number.isFinite(sums.loss))
    return { loss: sums.loss / sums.count, trained_tokens, ...meansOf(sums), ...pairs?.scores() }
  throw policy.tuning
    ? new WhetstoneError(
        'diverged',
        'With these trained weights the loss is not a finite number.',
        'Train again with a lower learning rate.',
      )
    : new WhetstoneError('bad_model', "The model's loss is not a finite number.", 'Download or convert it again.')
}
