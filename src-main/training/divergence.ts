import { WhetstoneError } from '../contract/errors'
import type { Step } from '../contract/run'

/** Steps in a row. One hard batch is no divergence. */
const MOST = { skipped: 3, hopeless: 5 }

/** Watches the losses of a run for a rise that it does not come back from. */
export class Divergence {
  /** The first of the bad steps that the run is in, or null after a good one. */
  since: number | null = null
  private skipped = 0

  constructor(private readonly steps: number) {}

  /** Throws once the run has diverged. */
  note({ step, loss }: Step, mostLoss: number): void {
    this.skipped = loss === null ? this.skipped + 1 : 0
    this.since = loss === null || loss > mostLoss ? (this.since ?? step) : null
    if (this.skipped === Math.min(MOST.skipped, this.steps)) {
      throw new WhetstoneError(
        'diverged',
        `Training stopped at step ${step}, because its loss or gradient is no longer a finite number.`,
        'Train again with a lower learning rate. If it happens from the first step, the model file is damaged.',
      )
    }
    if (this.since === null || step - this.since + 1 < MOST.hopeless) return
    throw new WhetstoneError(
      'diverged',
      `Training stopped at step ${step}, because its loss has been above ${mostLoss.toPrecision(3)} since step ${this.since}.`,
      'Train again with a lower learning rate. If this loss is normal for the data, raise `max_loss`.',
    )
  }
}
