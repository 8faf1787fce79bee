import type { RateTrial } from '../contract/workers/trainer'

/** Each rate that is tried is this many times the one before, or that much smaller. */
const RATIO = 2
const MAX_MOVES = { up: 2, down: 4 }
/**
 * A short trial favours a higher rate than a whole run does. So a higher rate must lower the loss by this share, while
 * a lower rate need only match.
 */
const MIN_GAIN = 0.1

/** Most searches try the usual rate and two others. */
export const USUAL_TRIALS = 3
/** A trial takes this share of the run's steps, within these bounds. */
const TRIAL = { share: 1 / 16, minSteps: 12, maxSteps: 48 }
/** Trials are scored on this share of the training rows, up to this many, which they do not train on. */
const SCORED = { share: 0.2, maxRows: 96 }

/** The size of each trial for a run of `runSteps` steps on `rows` rows. With no rows to score, there are no trials. */
export function trialSize(rows: number, runSteps: number): { steps: number; scoredRows: number } {
  const scoredRows = Math.min(SCORED.maxRows, Math.floor(SCORED.share * rows))
  const steps = Math.min(runSteps, TRIAL.maxSteps, Math.max(TRIAL.minSteps, Math.round(TRIAL.share * runSteps)))
  return { steps: scoredRows === 0 ? 0 : steps, scoredRows }
}

/** Starts from the `usual` rate, and moves up or down for as long as the loss improves. A failed trial scores ∞. */
export async function searchRate(
  usual: number,
  lossAt: (rate: number) => Promise<number>,
): Promise<{ rate: number; trials: RateTrial[] }> {
  const trials: RateTrial[] = []
  async function tryRate(rate: number) {
    const loss = await lossAt(rate)
    trials.push({ rate, loss: Number.isFinite(loss) ? loss : null })
    return { rate, loss }
  }

  let best = await tryRate(usual)
  for (let moves = 0; moves < MAX_MOVES.up && Number.isFinite(best.loss) && best.rate * RATIO <= 1; moves++) {
    const higher = await tryRate(best.rate * RATIO)
    if (higher.loss >= (1 - MIN_GAIN) * best.loss) break
    best = higher
  }
  const hasRisen = best.rate > usual
  for (let moves = 0; moves < MAX_MOVES.down && !hasRisen; moves++) {
    const lower = await tryRate(best.rate / RATIO)
    if (lower.loss > best.loss) break
    best = lower
  }
  return { rate: best.rate, trials }
}
