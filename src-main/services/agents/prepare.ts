import { WhetstoneError } from '../../contract/errors'
import { methodsOfKind } from '../../contract/methods'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import type { Recipe } from '../../contract/recipe'
import { traitsOf } from '../../contract/run-kinds'
import type { Context } from '../../runtime/context'
import { checkPrepared, resolveBaseModel, resolveLanguageRecipe } from '../runs/prepare'
import type { Purpose } from '../runs/stages'
import { prepareTasks } from './tasks'

/** The names of the RL methods, for error hints. */
export const AGENT_METHODS = methodsOfKind('rl').join(' or ')

export function checkIsAgent(recipe: Recipe): void {
  if (traitsOf(recipe).hasEpisodes) return
  throw new WhetstoneError('bad_recipe', 'The recipe does not train an agent.', `Set \`method\` to ${AGENT_METHODS}.`)
}

/** Reads an agent's tasks and finds its model. Any starting adapter is copied into `folder`. */
export async function prepareAgent(
  context: Context,
  fields: Record<string, unknown>,
  folder: string,
  call: CallContext<Progress>,
  purpose: Purpose,
) {
  const recipe = await resolveLanguageRecipe(context, fields, folder, call, purpose)
  checkIsAgent(recipe)
  const tasks = await prepareTasks(context, recipe, call, { check: purpose === 'run' })
  const model = await resolveBaseModel(context, recipe, fields, folder, call)
  return checkPrepared({ ...tasks, recipe, model, peak_mb: null })
}
