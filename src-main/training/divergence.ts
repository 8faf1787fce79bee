import type { TrainerState } from '../contract/checkpoint'
import { WhetstoneError } from '../contract/errors'

/** Steps in a row. One hard batch is no divergence. */
const LIMITS = { skipped: 3, aboveThreshold: 5 }

/** Adds the latest step's loss to a run's standing, and throws once it has had a rise that it does not come back from. */
export function watchLoss(state: TrainerState, loss: number | null, maxLoss: number, steps: number): void {
  const { step } = state
  state.skipped = loss === null ? state.skipped + 1 : 0
  state.bad_since = loss === null || loss > maxLoss ? (state.bad_since ?? step) : null
  if (state.skipped === Math.min(LIMITS.skipped, steps)) {
    throw new WhetstoneError(
      'diverged',
      `Training stopped at step ${step}, because its loss or gradient is no longer a finite number.`,
      'Train again with a lower learning rate. If it happens from the first step, the model file is damaged.',
    )
  }
  if (state.bad_since === null || step - state.bad_since + 1 < LIMITS.aboveThreshold) return
  throw new WhetstoneError(
    'diverged',
    `Training stopped at step ${step}, because its loss has been above ${maxLoss.toPrecision(3)} since step ${state.bad_since}.`,
    'Train again with a lower learning rate. If this loss is normal for the data, raise `max_loss`.',
  )
}
