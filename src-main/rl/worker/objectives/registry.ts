import { type SpecOfKind, specOfKind } from '../../../contract/methods'
import type { Recipe } from '../../../contract/recipe'
import type { Objective } from '../../../training/objectives/objective'
import type { Policy } from '../../../training/policy'
import type { EpisodeRow } from '../episode-rows'
import { grpo, type RowLogProbabilities } from './grpo'
import { trajectoryDpo } from './trajectory-dpo'

/** Returns log-probabilities under the policy that began the round, or undefined while that is the current policy. */
type PredictOld = (rows: EpisodeRow[], signal?: AbortSignal) => Promise<RowLogProbabilities | undefined>

type MakeObjective = (recipe: Recipe, reference: Policy, predictOld: PredictOld) => Objective<EpisodeRow>

/** The RL objectives, keyed by the `objective` field of the method table. */
const objectives: Record<SpecOfKind<'rl'>['objective'], MakeObjective> = {
  grpo,
  trajectoryDpo,
}

/** `reference` is the policy that the run started from. */
export const rlObjectiveFor: MakeObjective = (recipe, reference, predictOld) =>
  objectives[specOfKind('rl', recipe.method).objective](recipe, reference, predictOld)
