import type { Standing } from '../contract/checkpoint'
import { WhetstoneError } from '../contract/errors'

/** Steps in a row. One hard batch is no divergence. */
const MOST = { skipped: 3, hopeless: 5 }

/** Adds the latest step's loss to a run's standing, and throws once it has had a rise that it does not come back from. */
export function watchLoss(standing: Standing, loss: number | null, mostLoss: number, steps: number): void {
  const { step } = standing
  standing.skipped = loss === null ? standing.skipped + 1 : 0
  standing.bad_since = loss === null || loss > mostLoss ? (standing.bad_since ?? step) : null
  if (standing.skipped === Math.min(MOST.skipped, steps)) {
    throw new WhetstoneError(
      'diverged',
      `Training stopped at step ${step}, because its loss or gradient is no longer a finite number.`,
      'Train again with a lower learning rate. If it happens from the first step, the model file is damaged.',
    )
  }
  if (standing.bad_since === null || step - standing.bad_since + 1 < MOST.hopeless) return
  throw new WhetstoneError(
    'diverged',
    `Training stopped at step ${step}, because its loss has been above ${mostLoss.toPrecision(3)} since step ${standing.bad_since}.`,
    'Train again with a lower learning rate. If this loss is normal for the data, raise `max_loss`.',
  )
}
