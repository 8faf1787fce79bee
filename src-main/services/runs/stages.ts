/** Starts a run from an earlier one. The new run copies the weights, so either can be changed or deleted safely. */
import { copyFile, stat } from 'node:fs/promises'
import { join } from 'node:path'
import { isDeepStrictEqual } from 'node:util'
import { WhetstoneError } from '../../contract/errors'
import { isRawText, isRewardModel, Method } from '../../contract/methods'
import type { Model } from '../../contract/model'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import type { Recipe } from '../../contract/recipe'
import { parseRecipe } from '../../contract/recipe-rules'
import { parseRunName, type Run, type RunDetail } from '../../contract/run'
import type { Context } from '../../runtime/context'
import { checkFreeSpace } from '../../runtime/disk'
import { inputFiles } from '../../runtime/run-files'
import type { Database } from '../../store/database'
import { listModels } from '../../store/models'
import { findRun } from '../../store/runs'
import { importAdapter } from '../adapters'
import { lockSource, startJob } from '../models/job'
import { firstIntact, register } from '../models/library'
import { resolveModel } from '../models/resolve'
import { modelOf } from '../targets'
import { trainedWeights } from './checkpoints'
import { currentRun } from './orphans'

type Fields = Record<string, unknown>

/** Why a run is being prepared. An estimate is never queued, so it starts no MCP server and leaves no files behind. */
export type Purpose = 'run' | 'estimate'

const SHAPE_KEYS = ['tuning', 'rank', 'alpha', 'targets'] as const
const isSameSet = (one: unknown, other: unknown) => isDeepStrictEqual(new Set([one].flat()), new Set([other].flat()))

/** The error for a recipe key that conflicts with the earlier run, whose own value is `parentValue`. */
export function parentMismatch(parent: Run, key: keyof Recipe, parentValue: unknown): WhetstoneError {
  const message = `The recipe's "${key}" does not fit the run ${parent.run}, which has ${String(parentValue)}.`
  return new WhetstoneError('bad_recipe', message, `Leave "${key}" out, and it is taken from that run.`)
}

/** Adds a fully tuned checkpoint to the model library, since an adapter trained on top of it needs it as a base. */
async function addAsModel(context: Context, parent: Run, step: number, path: string, call: CallContext<Progress>) {
  const job = startJob(context, call)
  const source = `${parent.run}@${step}`
  await using workspace = await lockSource(job, source)
  const known = listModels(context.db).filter((model) => model.source === source)
  const model = await firstIntact(job, known)
  if (model) return model
  const copy = join(workspace.staging, 'model.gguf')
  checkFreeSpace(workspace.staging, (await stat(path)).size, `Copying the weights of ${parent.run}`)
  await copyFile(path, copy)
  return await register(job, copy, { name: `${parent.model_name} (${parent.name})`, source, source_stamp: '' }, true)
}

/** The run that a recipe's `from` names, and the step if it names one. */
export function earlierStage(
  context: Context,
  { from }: Fields,
): { parent: Run; step: number | undefined } | undefined {
  if (typeof from !== 'string' || from === '') return undefined
  const { id, step } = parseRunName(from)
  return { parent: currentRun(context, id), step }
}

/**
 * Pins `from` to a step unless the earlier run has finished. If that run were resumed, its id would mean other weights.
 */
export function withStepPinned(context: Context, recipe: Recipe): Recipe {
  const earlier = earlierStage(context, recipe)
  if (!earlier || earlier.step !== undefined || earlier.parent.status === 'finished') return recipe
  return { ...recipe, from: `${earlier.parent.run}@${earlier.parent.checkpoint}` }
}

/** Throws when `from` names no step and the earlier run has neither finished nor been stopped. */
export function checkEnded({ run: id, status, checkpoint }: Run, step: number | undefined): void {
  if (step !== undefined || status === 'finished' || status === 'stopped') return
  const named = checkpoint === null ? '' : `, or name one of its checkpoints, such as ${id}@${checkpoint}`
  throw new WhetstoneError(
    'bad_recipe',
    `The run ${id} has not finished: it is ${status}.`,
    `Let it finish first${named}.`,
  )
}

/**
 * Parses a language model's recipe. With `from`, it fills in the keys that are inherited from the earlier run, and
 * copies that run's adapter into `folder`.
 */
export async function resolveRecipe(
  context: Context,
  fields: Fields,
  folder: string,
  call: CallContext<Progress>,
  purpose: Purpose,
): Promise<Recipe> {
  const earlier = earlierStage(context, fields)
  if (!earlier) return parseRecipe(fields)
  const { parent, step } = earlier
  const { tuning, rank, alpha, targets } = parent.recipe
  const given = Object.fromEntries(Object.entries(fields).filter(([, value]) => value != null))
  const trainsHead = isRewardModel(Method.safeParse(given.method).data)
  const inherited = tuning === 'lora' ? { tuning, rank, alpha, targets } : trainsHead ? {} : { tuning }
  if (isRewardModel(parent.recipe.method) && !trainsHead) {
    const message = `The run ${parent.run} trained a reward model, and only another reward model can start from it.`
    const hint = `To train a model on its scores, name it as \`reward_model\` in place of \`from\`. To train it on more pairs, set \`method\` to ${parent.recipe.method}.`
    throw new WhetstoneError('bad_recipe', message, hint)
  }
  const recipe = parseRecipe({
    ...inherited,
    model: parent.model_id,
    system: isRawText(Method.safeParse(given.method).data) ? undefined : parent.recipe.system,
    tool_template: parent.recipe.tool_template,
    thinking: isRawText(Method.safeParse(given.method).data) ? undefined : parent.recipe.thinking,
    image_size: isRawText(Method.safeParse(given.method).data) ? undefined : parent.recipe.image_size,
    ...given,
  })

  checkEnded(parent, step)
  const trained = await trainedWeights(context, parent, step)
  const base = await modelOf(context, parent, call)
  if (recipe.quant && recipe.quant !== base.quant) throw parentMismatch(parent, 'quant', base.quant)
  // One repository may have been added at several quantizations. Its name then means the one the earlier run used.
  const isSame = [base.id, base.source, base.path].includes(recipe.model!)
  if (!isSame && (await resolveModel(context, recipe.model!, call)).sha256 !== base.sha256)
    throw parentMismatch(parent, 'model', base.id)

  if (tuning === 'full') {
    // An estimate must not add a model to the library, and the base model has the same dimensions.
    if (purpose === 'estimate') return { ...recipe, model: base.id }
    const model = await addAsModel(context, parent, step ?? parent.checkpoint!, trained.path, call)
    return { ...recipe, model: model.id, quant: undefined }
  }
  for (const key of SHAPE_KEYS) {
    if (!isSameSet(recipe[key], parent.recipe[key]))
      throw parentMismatch(parent, key, parent.recipe[key] ?? 'the default')
  }
  await copyFile(trained.path, inputFiles(folder).start)
  return { ...recipe, model: base.id }
}

/** Imports an adapter trained outside Whetstone into `folder`, and returns the recipe fields that it determines. */
export async function startFromAdapter(fields: Fields, path: string, model: Model, folder: string) {
  const takesHead = isRewardModel(Method.safeParse(fields.method).data)
  const { alpha, layers, targets } = await importAdapter(path, model, inputFiles(folder).start, takesHead)
  const rank = Math.max(...[...layers.values()].map(({ rank }) => rank))
  const own = { tuning: 'lora', rank, alpha, targets } as const
  const clash = SHAPE_KEYS.find((key) => fields[key] != null && !isSameSet(fields[key], own[key]))
  if (clash) {
    const message = `The recipe's "${clash}" does not fit the adapter, which has ${String(own[clash])}.`
    throw new WhetstoneError('bad_recipe', message, `Leave "${clash}" out, and it is taken from the adapter.`)
  }
  // Parse only to check that the adapter's rank and alpha are within the ranges that a recipe allows.
  parseRecipe({ model: model.id, data: path, ...own })
  return own
}

/** The chain of earlier runs that a run continues, earliest first. */
export function lineageOf(db: Database, { recipe }: Run): RunDetail['lineage'] {
  const parent = recipe.from === undefined ? undefined : findRun(db, parseRunName(recipe.from).id)
  return parent ? [...lineageOf(db, parent), { run: parent.run, name: parent.name, method: parent.recipe.method }] : []
}
