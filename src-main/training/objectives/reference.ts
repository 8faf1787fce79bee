import type { LossScore } from '../../contract/run'
import type { Policy } from '../policy'
import type { Row } from '../rows'
import { sumAsFloat32 } from './math'

/** In nats per token. Past this drop, each token of a chosen reply is on average under a third as likely as it was. */
const MAX_LOG_PROBABILITY_DROP = 1.1

/**
 * Warns when the chosen replies have become much less likely. A preference loss does not show this, since it keeps
 * falling as long as the rejected replies lose probability faster.
 */
export function collapseWarning(
  { chosen_reward = 0, trained_tokens }: LossScore,
  beta: number,
  examples: number,
): string | undefined {
  if (chosen_reward / beta > (-MAX_LOG_PROBABILITY_DROP * trained_tokens) / examples) return undefined
  return 'The better replies have become far less likely too, so the model may now answer badly. Chat with it to check, and try a lower learning rate or a higher `beta`.'
}

/**
 * Caches each example's summed log-probability under the reference policy. A value is computed when its row first comes
 * up, so the first step need not wait for the whole file, and later epochs cost nothing.
 */
export class ReferenceCache {
  /** Two values for each row, one per example, and NaN until computed. They are saved in checkpoints. */
  readonly values: Float32Array<ArrayBuffer>

  constructor(
    private readonly policy: Policy,
    rows: number,
  ) {
    this.values = new Float32Array(2 * rows).fill(NaN)
  }

  /** Computes and stores the values of any of these rows that are not cached yet. */
  async precompute(rows: readonly Row[], signal?: AbortSignal): Promise<void> {
    // The rows are packed just as the training pass will pack them, so that both passes round the same way.
    const missing = rows.filter(({ index }) => Number.isNaN(this.values[2 * index]))
    const computed: [Row, Float32Array[]][] = []
    for await (const entry of this.policy.predict(missing, signal)) computed.push(entry)
    // Store all values or none, so that a step that is cancelled here is packed the same way when it is resumed.
    for (const [{ index }, sides] of computed) this.values.set(sides.map(sumAsFloat32), 2 * index)
  }

  /** Returns log π − log π_ref for each of the row's examples. */
  logRatios({ index }: Row, logProbabilities: Float32Array[]): number[] {
    return logProbabilities.map((values, side) => sumAsFloat32(values) - this.values[2 * index + side]!)
  }
}
