import type { TrainerState } from '../contract/checkpoint'
import { WhetstoneError } from '../contract/errors'

/** How many consecutive bad steps count as divergence. A single hard batch must not end a run. */
const MAX_BAD_STEPS = { skipped: 3, aboveThreshold: 5 }

/**
 * Records the latest step's loss in `state`, where null means that the step was skipped as non-finite. Throws
 * `diverged` after too many consecutive steps that were skipped or above `maxLoss`.
 */
export function checkDivergence(state: TrainerState, loss: number | null, maxLoss: number, totalSteps: number): void {
  const { step } = state
  state.skipped = loss === null ? state.skipped + 1 : 0
  state.bad_since = loss === null || loss > maxLoss ? (state.bad_since ?? step) : null
  if (state.skipped === Math.min(MAX_BAD_STEPS.skipped, totalSteps)) {
    throw new WhetstoneError(
      'diverged',
      `Training stopped at step ${step}, because its loss or gradient is no longer a finite number.`,
      'Train again with a lower learning rate. If it happens from the first step, the model file is damaged.',
    )
  }
  if (state.bad_since === null || step - state.bad_since + 1 < MAX_BAD_STEPS.aboveThreshold) return
  throw new WhetstoneError(
    'diverged',
    `Training stopped at step ${step}, because its loss has been above ${maxLoss.toPrecision(3)} since step ${state.bad_since}.`,
    'Train again with a lower learning rate. If this loss is normal for the data, raise `max_loss`.',
  )
}
