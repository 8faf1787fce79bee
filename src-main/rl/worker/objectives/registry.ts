import { type SpecOfKind, specOfKind } from '../../../contract/methods'
import type { Recipe } from '../../../contract/recipe'
import type { Objective } from '../../../training/objectives/objective'
import type { Policy } from '../../../training/policy'
import type { Critic } from '../critic'
import type { EpisodeRow } from '../episode-rows'
import { grpo, type PredictOld } from './grpo'
import { ppo } from './ppo'
import { reverseKl } from './reverse-kl'
import { trajectoryDpo } from './trajectory-dpo'

type MakeObjective = (
  recipe: Recipe,
  reference: Policy,
  predictOld: PredictOld,
  critic?: Critic,
) => Objective<EpisodeRow>

/** The RL objectives, keyed by the `objective` field of the method table. */
const objectives: Record<SpecOfKind<'rl'>['objective'], MakeObjective> = {
  grpo,
  ppo: (recipe, reference, predictOld, critic) => ppo(recipe, reference, predictOld, critic!),
  reverseKl,
  trajectoryDpo,
}

/** `reference` is the policy that the run started from. `critic` is given if the method has one. */
export const rlObjectiveFor: MakeObjective = (recipe, ...rest) =>
  objectives[specOfKind('rl', recipe.method).objective](recipe, ...rest)
