import { isRewardModel, Method } from './methods'
import { runKindName } from './run-kinds'

/** With fewer steps than this, a model's loss falls well before its replies take the form of the examples. */
export const FEW_STEPS = 20

/** What to tell someone whose run on a file of examples has only `steps` steps. Undefined when that is enough. */
export function shortRunAdvice(recipe: { method?: unknown }, steps: number): string | undefined {
  if (runKindName(recipe) !== 'offline' || steps >= FEW_STEPS) return undefined
  if (isRewardModel(Method.safeParse(recipe.method).data)) return undefined
  const count = steps === 1 ? 'One step is' : `${steps} steps are`
  return `${count} seldom enough to change a model's replies. Use more passes or more examples, for at least ${FEW_STEPS} steps.`
}
