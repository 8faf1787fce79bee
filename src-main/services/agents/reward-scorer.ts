import type { Recipe } from '../../contract/recipe'
import { RewardScorer } from '../../rl/host/reward-scorer'
import type { Context } from '../../runtime/context'
import type { Target } from '../targets'
import { rewardSourceOf } from '../tasks/reward-source'

/** Returns a scorer for `rewardModel`, if there is one. It computes on the device of the recipe that uses it. */
export async function openRewardScorer(
  context: Context,
  rewardModel: Target | undefined,
  recipe: Recipe,
  { threads = recipe.threads, log }: { threads?: number; log?: string } = {},
): Promise<RewardScorer | undefined> {
  if (!rewardModel) return undefined
  const source = await rewardSourceOf(context, rewardModel, threads)
  const engine = { ...source.engine, device: recipe.device, kernels: recipe.kernels }
  return new RewardScorer(context.supervisor, { ...source, engine }, recipe, log)
}
