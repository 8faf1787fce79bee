import { type SpecOfKind, specOfKind } from '../../contract/methods'
import type { Recipe } from '../../contract/recipe'
import { runKindName } from '../../contract/run-kinds'
import type { Policy } from '../policy'
import type { Rows } from '../rows'
import { bradleyTerry } from './bradley-terry'
import { crossEntropy } from './cross-entropy'
import { dpo } from './dpo'
import { forwardKl } from './forward-kl'
import { kto } from './kto'
import type { Objective } from './objective'

type MakeObjective = (recipe: Recipe, reference: Policy, rows: Rows) => Objective

/** The offline objectives, keyed by the `objective` field of the method table. */
const objectives: Record<SpecOfKind<'offline'>['objective'], MakeObjective> = {
  crossEntropy: (_, { model }) => crossEntropy(model.spec.vocabulary),
  dpo: (recipe, reference, rows) => dpo(recipe, reference, rows.count),
  forwardKl: (_, { model }) => forwardKl(model.spec.vocabulary),
  kto,
  bradleyTerry,
}

/** `reference` is the policy that the run started from. */
export const objectiveFor: MakeObjective = (recipe, reference, rows) =>
  objectives[specOfKind('offline', recipe.method).objective](recipe, reference, rows)

/** Whether the method's forward pass may be in 8 bits. That of a method which learns from episodes never is. */
export const roundsForward = (recipe: Recipe, policy: Policy, rows: Rows) =>
  runKindName(recipe) === 'offline' && Boolean(objectiveFor(recipe, policy, rows).toleratesRounding)
