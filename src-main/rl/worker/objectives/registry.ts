import { type SpecOfKind, specOfKind } from '../../../contract/methods'
import type { Recipe } from '../../../contract/recipe'
import type { Objective } from '../../../training/objectives/objective'
import type { Policy } from '../../../training/policy'
import type { EpisodeRow } from '../episode-rows'
import { grpo, type Predicted } from './grpo'
import { trajectoryDpo } from './trajectory-dpo'

/** The log-probabilities of rows under the policy that began the round. Undefined while that is the current policy. */
type PredictOld = (rows: EpisodeRow[], signal?: AbortSignal) => Promise<Predicted | undefined>

type MakeObjective = (recipe: Recipe, reference: Policy, predictOld: PredictOld) => Objective<EpisodeRow>

/** By the `objective` that a method names. */
const objectives: Record<SpecOfKind<'rl'>['objective'], MakeObjective> = {
  grpo,
  trajectoryDpo,
}

/** `reference` is the policy that the run started from. */
export const rlObjectiveFor: MakeObjective = (recipe, reference, predictOld) =>
  objectives[specOfKind('rl', recipe.method).objective](recipe, reference, predictOld)
