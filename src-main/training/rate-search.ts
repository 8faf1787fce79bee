import type { RateTrial } from '../contract/workers/trainer'

/** Each rate that is tried is this many times the one before, or that much smaller. */
const RATIO = 2
const MAX_MOVES = { up: 2, down: 4 }
/**
 * A short trial favours a higher rate than a whole run does. So a higher rate must lower the loss by this share, while
 * a lower rate need only match.
 */
const MIN_GAIN = 0.1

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
