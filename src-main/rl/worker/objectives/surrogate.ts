/** The clipped surrogate loss of PPO (Schulman et al., 2017), which GRPO shares, and the usual estimate of KL. */
import type { Recipe } from '../../../contract/recipe'

export type ClipSettings = Pick<Recipe, 'clip_low' | 'clip_high'>

/** Log-ratios are capped here before `exp`, so that one outlier cannot overflow or swamp the step. */
const MAX_LOG_RATIO = 10

export const cappedRatio = (logRatio: number) => Math.exp(Math.min(logRatio, MAX_LOG_RATIO))

/**
 * Returns one token's loss, and its gradient with respect to the token's log-probability. `logRatio` is that
 * log-probability minus the old policy's.
 */
export function clippedLoss(logRatio: number, advantage: number, { clip_low, clip_high }: ClipSettings) {
  const ratio = cappedRatio(logRatio)
  const clippedRatio = Math.min(Math.max(ratio, 1 - clip_low), 1 + clip_high)
  const clipped = clippedRatio * advantage < ratio * advantage
  const loss = -(clipped ? clippedRatio : ratio) * advantage
  return { loss, gradient: clipped || logRatio > MAX_LOG_RATIO ? 0 : loss, clipped }
}

/**
 * Returns one token's k3 estimate of the KL divergence, exp(x) − x − 1 with x = log π_ref − log π, and its gradient with
 * respect to log π.
 */
export function klEstimate(current: number, reference: number) {
  const logRatio = Math.min(reference - current, MAX_LOG_RATIO)
  return { kl: Math.expm1(logRatio) - logRatio, gradient: logRatio < MAX_LOG_RATIO ? -Math.expm1(logRatio) : 0 }
}

/** The mean of that estimate over some tokens, given their log-probabilities under the policy and the reference. */
export function meanKl(current: readonly number[], reference: readonly number[]): number {
  return current.reduce((sum, value, at) => sum + klEstimate(value, reference[at]!).kl, 0) / current.length
}
