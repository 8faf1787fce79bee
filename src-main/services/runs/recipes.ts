/** Turns a run back into a recipe that would repeat it. */
import { writeFile } from 'node:fs/promises'
import { Document } from 'yaml'
import type { Calls } from '../../contract/channels'
import type { Handlers } from '../../contract/protocol'
import { writtenFields } from '../../contract/recipe-changes'
import { parseRunName } from '../../contract/run'
import { suitedKeys } from '../../contract/suited-defaults'
import type { Context } from '../../runtime/context'
import { findModel } from '../../store/models'
import { findRun } from '../../store/runs'
import { choosePath, stemOf } from '../exports/paths'
import { writeOutput } from '../output/write'
import { currentRun } from './orphans'

export function recipeOf(context: Context, id: string) {
  const { recipe, model_id } = currentRun(context, id)
  const { method, model, data, ...rest } = writtenFields(recipe)
  const parent = recipe.from === undefined ? undefined : findRun(context.db, parseRunName(recipe.from).id)
  // After a fully tuned parent, `model_id` is the parent's result, but a recipe must name the parent's base model.
  const start = model && (parent?.model_id ?? model_id)
  // These are always written, since their defaults depend on the model and the data.
  const suited = Object.fromEntries(
    suitedKeys(recipe).flatMap((key) => (recipe[key] === undefined ? [] : [[key, recipe[key]] as const])),
  )
  const fields = { method, ...(start !== undefined && { model: start }), data, ...suited, ...rest }
  const document = new Document(fields)
  const source = findModel(context.db, model_id)?.source
  if (source) document.commentBefore = ` The model is this computer's copy of ${JSON.stringify(source)}.`
  return { recipe: fields, text: document.toString({ lineWidth: 0 }) }
}

export function recipeHandlers(context: Context): Pick<Handlers<Calls>, 'recipes.show' | 'recipes.save'> {
  return {
    'recipes.show': ({ run }) => recipeOf(context, run),

    async 'recipes.save'({ run: id, out, overwrite }) {
      const { text } = recipeOf(context, id)
      const run = currentRun(context, id)
      const path = choosePath(context, stemOf({ ...run, status: 'finished' }, run.checkpoint), '.yaml', out, overwrite)
      await writeOutput(context, path, { run: id, overwrite }, (temporary) => writeFile(temporary, text))
      return { path }
    },
  }
}
