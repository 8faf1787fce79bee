/** Where a run's critic starts from, and how large it is. */
import { hasCritic } from '../../contract/methods'
import type { Model } from '../../contract/model'
import type { Recipe } from '../../contract/recipe'
import type { RewardScale } from '../../contract/reward-model'
import type { CriticStart } from '../../contract/workers/critic'
import { readGguf } from '../../formats/gguf'
import { readModelSpec } from '../../models/supported'
import { trainedCount } from '../../models/trained-shapes'
import type { Target } from '../targets'

/** An adapter fits only the file that it was trained on, so a reward model on another cannot become the critic. */
const fits = (rewardModel: Target | undefined, { sha256 }: Model): rewardModel is Target =>
  rewardModel?.model.sha256 === sha256

/** Undefined when the critic starts fresh, or the method has none. `rewardScale` is that of the run's reward model. */
export function criticStartOf(
  recipe: Recipe,
  base: Model,
  rewardModel: Target | undefined,
  rewardScale: RewardScale | null | undefined,
): CriticStart | undefined {
  if (!hasCritic(recipe.method) || !fits(rewardModel, base)) return undefined
  const scale = recipe.reward_model_weight / rewardScale!.deviation
  return { adapter: rewardModel.trained!.path, scale, shift: -scale * rewardScale!.mean }
}

/** The number of parameters in the critic's adapter, which is 0 if the method has no critic. */
export async function countCriticParameters(recipe: Recipe, base: Model, rewardModel: Target | undefined) {
  if (!hasCritic(recipe.method)) return 0
  return trainedCount(
    readModelSpec(await readGguf(base.path)),
    fits(rewardModel, base) ? rewardModel.run!.recipe : recipe,
  )
}
