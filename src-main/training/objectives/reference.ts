import type { LossScore } from '../../contract/run'
import type { Policy } from '../policy'
import type { Row } from '../rows'
import { total } from './math'

/** Nats for each token. Past this, the replies that should be gaining are under a third as likely at every token. */
const MAX_FALL = 1.1

/** A preference loss is content when good replies become unlikely, so long as bad ones become less likely still. */
export function collapse(
  { chosen_reward = 0, trained_tokens }: LossScore,
  beta: number,
  examples: number,
): string | undefined {
  if (chosen_reward / beta > (-MAX_FALL * trained_tokens) / examples) return undefined
  return 'The better replies have become far less likely too, so the model may now answer badly. Chat with it to check, and try a lower learning rate or a higher `beta`.'
}

/**
 * The summed log-probability of each example under the policy that the run started from. Each is computed when its row
 * first comes up and then stored, so the first step need not wait for the whole file, and later epochs cost nothing.
 */
export class Reference {
  /** Two for each row, and NaN until they are known. A checkpoint holds them. */
  readonly values: Float32Array<ArrayBuffer>

  constructor(
    private readonly policy: Policy,
    rows: number,
  ) {
    this.values = new Float32Array(2 * rows).fill(NaN)
  }

  async learn(rows: readonly Row[], signal?: AbortSignal): Promise<void> {
    // A step's rows are packed as training will pack them, which makes the rounding the same.
    const unknown = rows.filter(({ index }) => Number.isNaN(this.values[2 * index]))
    const learnt: [Row, Float32Array[]][] = []
    for await (const entry of this.policy.predict(unknown, signal)) learnt.push(entry)
    // All or none, so that a step that is cancelled here is packed the same when it is resumed.
    for (const [{ index }, sides] of learnt) this.values.set(sides.map(total), 2 * index)
  }

  /** For each of the row's examples, the log of its probability now over its probability at the start. */
  logRatios({ index }: Row, logProbabilities: Float32Array[]): number[] {
    return logProbabilities.map((values, side) => total(values) - this.values[2 * index + side]!)
  }
}
