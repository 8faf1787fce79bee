import type { Method } from '../../contract/methods'
import type { Recipe } from '../../contract/recipe'
import type { Policy } from '../policy'
import type { Rows } from '../rows'
import { crossEntropy } from './cross-entropy'
import { dpo } from './dpo'
import { kto } from './kto'
import type { Objective } from './objective'

const objectives: Partial<Record<Method, (recipe: Recipe, start: Policy, rows: Rows) => Objective>> = {
  sft: (_, { model }) => crossEntropy(model.spec.vocabulary),
  text: (_, { model }) => crossEntropy(model.spec.vocabulary),
  dpo: (recipe, start, rows) => dpo(recipe, start, rows.count),
  kto,
}

/** `start` is the policy that the run started from. */
export function objectiveFor(recipe: Recipe, start: Policy, rows: Rows): Objective {
  const objective = objectives[recipe.method]
  if (!objective) throw new Error(`The method ${recipe.method} does not learn from a file of rows.`)
  return objective(recipe, start, rows)
}
