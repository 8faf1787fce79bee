/** Generalised advantage estimation (Schulman et al., 2016), and the critic's loss. */
import type { Recipe } from '../../../contract/recipe'

/**
 * Returns the advantage of each action in one episode. `values[t]` is the critic's value of the state before action t,
 * and `rewards[t]` is what that action earned. Nothing follows the last action, so the state after it is worth 0.
 */
export function generalisedAdvantages(
  rewards: readonly number[],
  values: readonly number[],
  { gamma, gae_lambda }: Pick<Recipe, 'gamma' | 'gae_lambda'>,
): number[] {
  const advantages = new Array<number>(rewards.length)
  for (let at = rewards.length - 1; at >= 0; at--) {
    const surprise = rewards[at]! + gamma * (values[at + 1] ?? 0) - values[at]!
    advantages[at] = surprise + gamma * gae_lambda * (advantages[at + 1] ?? 0)
  }
  return advantages
}

/** Returns the discounted sum of the rewards from each action on. */
export function discountedReturns(rewards: readonly number[], gamma: number): number[] {
  return generalisedAdvantages(rewards, new Array<number>(rewards.length).fill(0), { gamma, gae_lambda: 1 })
}

/**
 * Returns half the squared error of a value, and its gradient. A value that has moved more than `clip` from the `old`
 * one gains nothing by moving further towards its target.
 */
export function valueLoss(value: number, old: number, target: number, clip: number) {
  const error = value - target
  const clippedError = Math.min(Math.max(value, old - clip), old + clip) - target
  if (clippedError ** 2 > error ** 2) return { loss: clippedError ** 2 / 2, gradient: 0 }
  return { loss: error ** 2 / 2, gradient: error }
}
