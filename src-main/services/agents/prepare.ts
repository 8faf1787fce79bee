import { WhetstoneError } from '../../contract/errors'
import { methodsOfKind } from '../../contract/methods'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import type { Recipe } from '../../contract/recipe'
import { traitsOf } from '../../contract/run-kinds'
import { picturesForTeacher } from '../../datasets/unanswered'
import type { Context } from '../../runtime/context'
import { requireMmproj } from '../models/resolve'
import { checkPrepared, resolveBaseModel, resolveLanguageRecipe, withPictureSize } from '../runs/prepare'
import type { Purpose } from '../runs/stages'
import { resolveTeacher } from '../runs/teacher'
import { mayShowPictures } from './pictures'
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
  const base = await resolveBaseModel(context, recipe, fields, folder, call)
  const { teacher, warnings } = await resolveTeacher(context, recipe, base, call)
  if (teacher && tasks.data.pictures) throw picturesForTeacher(recipe.data)
  tasks.warnings.push(...warnings)
  const model = tasks.data.pictures ? await requireMmproj(context, base, call) : base
  const prepared = checkPrepared({ ...tasks, recipe, model, peak_mb: null })
  const isShownPictures = model.mmproj !== undefined && mayShowPictures(recipe)
  return withPictureSize(prepared, model, isShownPictures)
}
