/** Turns a recipe into token files. It happens before a run is queued, so that bad input never becomes a run. */
import { existsSync } from 'node:fs'
import { writeFile } from 'node:fs/promises'
import { Reading } from '../../contract/dataset'
import { WhetstoneError } from '../../contract/errors'
import { isAgent } from '../../contract/methods'
import type { Model } from '../../contract/model'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import type { Recipe } from '../../contract/recipe'
import { idleFields, keepsBest } from '../../contract/recipe-rules'
import type { Job, Stage } from '../../contract/workers/trainer'
import { checkKind, noUsableRows } from '../../datasets/rows'
import { rowLimit } from '../../datasets/sample'
import type { Context } from '../../runtime/context'
import { checkFreeSpace } from '../../runtime/disk'
import { PeakMemory } from '../../runtime/peak-memory'
import { inputFiles } from '../../runtime/run-files'
import { listModels } from '../../store/models'
import { withBuiltInTasks } from '../agents/built-in'
import { prepareTasks } from '../agents/tasks'
import { locateData, locateMore, sizedFiles } from '../datasets/locate'
import { isForecast, prepareForecast } from '../forecasts/prepare'
import { resolveModel } from '../models/resolve'
import { checkRoomForCheckpoints, parametersOf } from './checkpoints'
import type { Prepared } from './kinds/run-kind'
import { resolveRecipe, startFromAdapter } from './stages'

/** A token takes five bytes for about four of text, and the file is there twice while it is being split. */
const TOKEN_BYTES_FOR_EACH_BYTE = 2.5

/** Makes all that a new run needs in `folder`. */
export async function prepare(
  context: Context,
  fields: Record<string, unknown>,
  folder: string,
  call: CallContext<Progress>,
): Promise<Prepared> {
  if (await isForecast(context, fields)) return checked(await prepareForecast(context, fields, folder, call))
  const prepared = await prepareLanguage(context, fields, folder, call, 'run')
  checkRoomForCheckpoints(context, await parametersOf(prepared.model.path, prepared.recipe))
  return prepared
}

export async function prepareLanguage(
  context: Context,
  fields: Record<string, unknown>,
  folder: string,
  call: CallContext<Progress>,
  purpose: 'run' | 'estimate',
): Promise<Prepared & { model: Model }> {
  const recipe = await resolveRecipe(context, withBuiltInTasks(fields), folder, call, purpose)
  recipe.data = await locateData(context, recipe.data, call)
  if (recipe.more_data) recipe.more_data = await locateMore(context, recipe.more_data, call)
  if (recipe.eval_data) recipe.eval_data = await locateData(context, recipe.eval_data, call)
  // An estimate starts no server.
  const tasks = isAgent(recipe.method) && (await prepareTasks(context, recipe, call, { check: purpose === 'run' }))
  // Tokenizing would find the same faults, but only once the model is there.
  if (!tasks && mayDownload(context, recipe.model!))
    checkKind({ path: recipe.data }, (await inspectRows(context, recipe, call)).kind, recipe.method)
  const model = await resolveModel(context, recipe.model!, { quant: recipe.quant, ...call })
  if (recipe.adapter) Object.assign(recipe, await startFromAdapter(fields, recipe.adapter, model, folder))
  // It refuses `targets` that the model lacks.
  await parametersOf(model.path, recipe)
  const prepared = tasks ? { ...tasks, recipe, peak_mb: null } : await tokenize(context, recipe, model, folder, call)
  return checked({ ...prepared, model })
}

function checked<Made extends Prepared>(prepared: Made): Made {
  const { recipe } = prepared
  if (keepsBest(recipe) && prepared.data.eval_rows === 0) {
    const message = `"${recipe.keep_best ? 'keep_best' : 'patience'}" goes by the held-out score, and no rows are held out.`
    throw new WhetstoneError('bad_recipe', message, 'Raise `eval_fraction`, or name a file as `eval_data`.')
  }
  return { ...prepared, warnings: [...idleFields(recipe), ...prepared.warnings] }
}

function mayDownload({ db }: Context, model: string): boolean {
  return !existsSync(model) && !listModels(db).some(({ id, source }) => model === id || model === source)
}

/** Refuses a file with no usable row. */
export async function inspectRows(
  context: Context,
  recipe: Reading & Pick<Recipe, 'data'>,
  { signal, report }: CallContext<Progress>,
) {
  await using reader = context.supervisor.start('reader')
  const source = { ...Reading.parse(recipe), path: recipe.data }
  const inspection = await reader.call('inspect', source, { signal, onUpdate: report })
  if (inspection.usable === 0) throw noUsableRows(source, inspection.rows, inspection.rejected)
  return inspection
}

/** Writes the token files into `folder`. */
export async function tokenize(
  context: Context,
  recipe: Recipe,
  model: Model,
  folder: string,
  { signal, report }: CallContext<Progress>,
): Promise<Prepared> {
  const { method, data, eval_data, eval_fraction, max_length, seed } = recipe
  const files = inputFiles(folder)
  const bytes = (await sizedFiles([data, ...(recipe.more_data ?? [])])).reduce((total, file) => total + file.bytes, 0)
  checkFreeSpace(folder, TOKEN_BYTES_FOR_EACH_BYTE * bytes, 'Tokenizing the data')
  await using reader = context.supervisor.start('reader')
  using memory = new PeakMemory(reader)
  const { summary, warnings, prompts, held_out, template } = await reader.call(
    'tokenize',
    {
      ...Reading.parse(recipe),
      ...{ method, data, eval_data, eval_fraction, max_length, seed },
      max_rows: rowLimit(recipe, bytes),
      model: model.path,
      train_out: files.train,
      eval_out: files.eval,
    },
    { signal, onUpdate: report },
  )
  await writeFile(files.prompts, JSON.stringify(prompts))
  await writeFile(files.heldOut, JSON.stringify(held_out))
  if (template !== null) await writeFile(files.template, template)
  return { recipe, model, data: summary, warnings, peak_mb: await memory.sample() }
}

/** `folder` holds the inputs of a run. */
export function stageFor(recipe: Recipe, model: Model, folder: string, threads: number): Stage {
  const { start } = inputFiles(folder)
  const engine = { model: model.path, device: recipe.device, kernels: recipe.kernels, threads }
  return { engine, recipe, start: existsSync(start) ? start : null }
}

export function jobFor(recipe: Recipe, model: Model, folder: string, threads: number): Job {
  const files = inputFiles(folder)
  return {
    ...stageFor(recipe, model, folder, threads),
    train: files.train,
    eval: existsSync(files.eval) ? files.eval : null,
  }
}
