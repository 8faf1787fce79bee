/** Starting from an earlier run. The new run gets its own copy of the weights, so neither can harm the other. */
import { copyFile, stat } from 'node:fs/promises'
import { join } from 'node:path'
import { isDeepStrictEqual } from 'node:util'
import { WhetstoneError } from '../../contract/errors'
import { isRawText, Method } from '../../contract/methods'
import type { Model } from '../../contract/model'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import type { Recipe } from '../../contract/recipe'
import { parseRecipe } from '../../contract/recipe-rules'
import { parseRunName, type Run, type RunDetail } from '../../contract/run'
import { targetsAmong } from '../../models/adapters/targets'
import type { Context } from '../../runtime/context'
import { checkFreeSpace } from '../../runtime/disk'
import { inputFiles } from '../../runtime/run-files'
import type { Database } from '../../store/database'
import { listModels } from '../../store/models'
import { findRun } from '../../store/runs'
import { importAdapter } from '../adapters'
import { claimSource, startJob } from '../models/job'
import { firstIntact, register } from '../models/library'
import { resolveModel } from '../models/resolve'
import { modelOf } from '../targets'
import { trainedWeights } from './checkpoints'
import { currentRun } from './orphans'

type Fields = Record<string, unknown>

/** An estimate prepares a run that is never queued, so it starts no server and leaves nothing behind. */
export type Purpose = 'run' | 'estimate'

const SHAPE_KEYS = ['tuning', 'rank', 'alpha', 'targets'] as const
const isAlike = (one: unknown, other: unknown) => isDeepStrictEqual(new Set([one].flat()), new Set([other].flat()))

export function misfit(parent: Run, key: keyof Recipe, theirs: unknown): WhetstoneError {
  const message = `The recipe's "${key}" does not fit the run ${parent.run}, which has ${String(theirs)}.`
  return new WhetstoneError('bad_recipe', message, `Leave "${key}" out, and it is taken from that run.`)
}

/** A fully tuned checkpoint becomes a model like any other, which is what a later adapter has to be run with. */
async function asModel(context: Context, parent: Run, step: number, path: string, call: CallContext<Progress>) {
  const job = startJob(context, call)
  const source = `${parent.run}@${step}`
  await using workspace = await claimSource(job, source)
  const known = listModels(context.db).filter((model) => model.source === source)
  const model = await firstIntact(job, known)
  if (model) return model
  const copy = join(workspace.staging, 'model.gguf')
  checkFreeSpace(workspace.staging, (await stat(path)).size, `Copying the weights of ${parent.run}`)
  await copyFile(path, copy)
  return await register(job, copy, { name: `${parent.model_name} (${parent.name})`, source, source_stamp: '' }, true)
}

/** The run that a recipe goes on from, and the checkpoint if it names one. */
export function earlierStage(
  context: Context,
  { from }: Fields,
): { parent: Run; step: number | undefined } | undefined {
  if (typeof from !== 'string' || from === '') return undefined
  const { id, step } = parseRunName(from)
  return { parent: currentRun(context, id), step }
}

/** A stopped run may be resumed, and its name would then mean other weights. */
export function withStepNamed(context: Context, recipe: Recipe): Recipe {
  const earlier = earlierStage(context, recipe)
  if (!earlier || earlier.step !== undefined || earlier.parent.status === 'finished') return recipe
  return { ...recipe, from: `${earlier.parent.run}@${earlier.parent.checkpoint}` }
}

export function checkEnded({ run: id, status, checkpoint }: Run, step: number | undefined): void {
  if (step !== undefined || status === 'finished' || status === 'stopped') return
  const named = checkpoint === null ? '' : `, or name one of its checkpoints, such as ${id}@${checkpoint}`
  throw new WhetstoneError(
    'bad_recipe',
    `The run ${id} has not finished: it is ${status}.`,
    `Let it finish first${named}.`,
  )
}

/** Parses a language model's recipe. With `from`, it fills in what the earlier run decides, and puts any adapter into `folder`. */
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
  const inherited = tuning === 'lora' ? { tuning, rank, alpha, targets } : { tuning }
  const given = Object.fromEntries(Object.entries(fields).filter(([, value]) => value != null))
  const recipe = parseRecipe({
    ...inherited,
    model: parent.model_id,
    system: isRawText(Method.safeParse(given.method).data) ? undefined : parent.recipe.system,
    ...given,
  })

  checkEnded(parent, step)
  const trained = await trainedWeights(context, parent, step)
  const base = await modelOf(context, parent, call)
  if (recipe.quant && recipe.quant !== base.quant) throw misfit(parent, 'quant', base.quant)
  // A repository may be here at several quantizations, and the earlier run says which is meant.
  const isSame = [base.id, base.source, base.path].includes(recipe.model!)
  if (!isSame && (await resolveModel(context, recipe.model!, call)).sha256 !== base.sha256)
    throw misfit(parent, 'model', base.id)

  if (tuning === 'full') {
    // An estimate should leave no model behind, and needs only the shape.
    if (purpose === 'estimate') return { ...recipe, model: base.id }
    const model = await asModel(context, parent, step ?? parent.checkpoint!, trained.path, call)
    return { ...recipe, model: model.id, quant: undefined }
  }
  for (const key of SHAPE_KEYS) {
    if (!isAlike(recipe[key], parent.recipe[key])) throw misfit(parent, key, parent.recipe[key] ?? 'the default')
  }
  await copyFile(trained.path, inputFiles(folder).start)
  return { ...recipe, model: base.id }
}

/** Puts an adapter that was made elsewhere into `folder`, and gives the fields that it decides. */
export async function startFromAdapter(fields: Fields, path: string, model: Model, folder: string) {
  const { alpha, layers } = await importAdapter(path, model, inputFiles(folder).start)
  const rank = Math.max(...[...layers.values()].map(({ rank }) => rank))
  const own = { tuning: 'lora', rank, alpha, targets: targetsAmong(layers.keys()) } as const
  const clash = SHAPE_KEYS.find((key) => fields[key] != null && !isAlike(fields[key], own[key]))
  if (clash) {
    const message = `The recipe's "${clash}" does not fit the adapter, which has ${String(own[clash])}.`
    throw new WhetstoneError('bad_recipe', message, `Leave "${clash}" out, and it is taken from the adapter.`)
  }
  // A run's recipe has to stay within the ranges of its fields.
  parseRecipe({ model: model.id, data: path, ...own })
  return own
}

export function lineageOf(db: Database, { recipe }: Run): RunDetail['lineage'] {
  const parent = recipe.from === undefined ? undefined : findRun(db, parseRunName(recipe.from).id)
  return parent ? [...lineageOf(db, parent), { run: parent.run, name: parent.name, method: parent.recipe.method }] : []
}
