/** Turns a recipe into token files. It happens before a run is queued, so that bad input never becomes a run. */
import { constants, existsSync } from 'node:fs'
import { access, stat } from 'node:fs/promises'
import { resolve } from 'node:path'
import { WhetstoneError } from '../../contract/errors'
import type { Model } from '../../contract/model'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import { parseRecipe, type Recipe } from '../../contract/recipe'
import type { DataSummary } from '../../contract/run'
import type { Job } from '../../contract/workers/trainer'
import { noUsableRows } from '../../datasets/rows'
import { listModels } from '../../store/models'
import type { Context } from '../context'
import { resolveModel } from '../models/resolve'
import { tokenFiles } from './files'
import { PeakMemory } from './memory'

export interface Prepared {
  recipe: Recipe
  model: Model
  data: DataSummary
  warnings: string[]
  peak_mb: number | null
}

/** Refuses a path that cannot be read, so that a slip in it is found before a long download. */
export async function checkFile(path: string): Promise<string> {
  const file = resolve(path)
  const stats = await stat(file)
  if (!stats.isFile()) throw new WhetstoneError('unreadable_file', `${file} is not a file.`, 'Name a file instead.')
  if (stats.size === 0) {
    throw new WhetstoneError('empty_file', `${file} is empty.`, 'Choose another file, or save this one again.')
  }
  await access(file, constants.R_OK)
  return file
}

export async function prepare(
  context: Context,
  fields: Record<string, unknown>,
  folder: string,
  call: CallContext<Progress>,
): Promise<Prepared> {
  const recipe = parseRecipe(fields)
  recipe.data = await checkFile(recipe.data)
  if (recipe.eval_data) recipe.eval_data = await checkFile(recipe.eval_data)
  if (mayDownload(context, recipe.model)) await checkRows(context, recipe, call)
  const model = await resolveModel(context, recipe.model, { quant: recipe.quant, ...call })
  return tokenize(context, recipe, model, folder, call)
}

function mayDownload({ db }: Context, model: string): boolean {
  return !existsSync(model) && !listModels(db).some(({ id, source }) => model === id || model === source)
}

/** Tokenizing would find the same faults, but only once the model is there. */
async function checkRows(context: Context, recipe: Recipe, { signal, report }: CallContext<Progress>): Promise<void> {
  await using reader = context.supervisor.start('reader')
  const source = { path: recipe.data, map: recipe.map }
  const { rows, usable, rejected } = await reader.call('inspect', source, { signal, onUpdate: report })
  if (usable === 0) throw noUsableRows(source, rows, rejected)
}

/** Writes the token files into `folder`. */
export async function tokenize(
  context: Context,
  recipe: Recipe,
  model: Model,
  folder: string,
  { signal, report }: CallContext<Progress>,
): Promise<Prepared> {
  const { data, eval_data, eval_fraction, map, max_length, seed } = recipe
  const files = tokenFiles(folder)
  await using reader = context.supervisor.start('reader')
  using memory = new PeakMemory(reader)
  const { summary, warnings } = await reader.call(
    'tokenize',
    {
      ...{ data, eval_data, eval_fraction, map, max_length, seed },
      model: model.path,
      train_out: files.train,
      eval_out: files.eval,
    },
    { signal, onUpdate: report },
  )
  return { recipe, model, data: summary, warnings, peak_mb: await memory.sample() }
}

export function engineFor(recipe: Pick<Recipe, 'device' | 'kernels'>, model: Model, threads: number): Job['engine'] {
  return { model: model.path, device: recipe.device, kernels: recipe.kernels, threads }
}

/** Training takes every core unless the recipe says otherwise. Only one run trains at a time. */
export function jobFor(context: Context, { recipe, model, data }: Prepared, folder: string): Job {
  const files = tokenFiles(folder)
  return {
    engine: engineFor(recipe, model, recipe.threads ?? context.supervisor.cores),
    recipe,
    train: files.train,
    eval: data.eval_rows > 0 ? files.eval : null,
  }
}
