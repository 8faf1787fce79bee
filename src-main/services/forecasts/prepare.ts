/** Turns the recipe of a forecaster into frame files. */
import { existsSync } from 'node:fs'
import { copyFile } from 'node:fs/promises'
import { join, resolve } from 'node:path'
import { architectureOf, forecasterModel, parameterCount, Settings } from '../../contract/forecaster'
import { Selection } from '../../contract/grid'
import { defaultMethodFor } from '../../contract/methods'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import type { Recipe } from '../../contract/recipe'
import { parseRecipe } from '../../contract/recipe-rules'
import type { Estimate, Run } from '../../contract/run'
import { traitsOf } from '../../contract/run-kinds'
import type { ForecastJob } from '../../contract/workers/forecaster'
import { readCard } from '../../forecast/forecaster-file'
import { writeAtomically } from '../../formats/atomic'
import type { Context } from '../../runtime/context'
import { checkFreeSpace } from '../../runtime/disk'
import { PeakMemory } from '../../runtime/peak-memory'
import { gridFiles, runFiles } from '../../runtime/run-files'
import { checkRoomForCheckpoints, forecasterWeights } from '../runs/checkpoints'
import { checkRunFiles } from '../runs/integrity'
import type { Prepared } from '../runs/prepare'
import { checkEnded, earlierStage, parentMismatch } from '../runs/stages'

type Fields = Record<string, unknown>
type Call = CallContext<Progress>

/** Returns the path of the built-in simulated dataset, which is generated on first use. */
export async function simulation({ home, supervisor }: Context, { signal, report }: Call): Promise<string> {
  const path = join(home.datasets, 'simulation-1', 'Simulated flow.nc')
  if (existsSync(path)) return path
  await using worker = supervisor.start('grids')
  await writeAtomically(path, (out) => worker.call('simulate', { out }, { signal, onUpdate: report }))
  return path
}

/**
 * The recipe fields that a run inherits from the forecaster that it continues. On the same data they include the train
 * and held-out split, so that it is not scored on frames that the earlier run trained on.
 */
function inheritedFrom({ recipe }: Run, given: Fields): Fields {
  const { dates, ...selection } = Selection.parse(recipe)
  const { data, eval_fraction } = recipe
  const eval_data = given.eval_fraction === undefined ? recipe.eval_data : undefined
  const isSameData = typeof given.data !== 'string' || resolve(given.data) === data
  return {
    ...Settings.strip().parse(recipe),
    ...selection,
    ...(isSameData && { data, eval_data, eval_fraction, dates }),
  }
}

async function resolveForecast(context: Context, fields: Fields, call: Call) {
  const given: Fields = {
    ...Object.fromEntries(Object.entries(fields).filter(([, value]) => value != null)),
    method: fields.method ?? defaultMethodFor('grid'),
  }
  const earlier = earlierStage(context, given)
  if (earlier && traitsOf(earlier.parent.recipe).hasLanguageModel)
    throw parentMismatch(earlier.parent, 'method', earlier.parent.recipe.method)
  const all: Fields = { ...(earlier && inheritedFrom(earlier.parent, given)), ...given }
  // Parse with a placeholder for `data`, so that a mistake in the recipe fails before the simulation is generated.
  const recipe = parseRecipe({ data: '.', ...all })
  recipe.data = all.data === undefined ? await simulation(context, call) : resolve(recipe.data)
  if (recipe.eval_data) recipe.eval_data = resolve(recipe.eval_data)
  if (!earlier) return { recipe, start: null, card: null, trainedOn: null }

  const { parent, step } = earlier
  checkEnded(parent, step)
  for (const key of [...Settings.keyof().options, 'periodic'] as const) {
    if (recipe[key] !== parent.recipe[key]) throw parentMismatch(parent, key, parent.recipe[key])
  }
  await checkRunFiles(context, parent.run)
  const start = await forecasterWeights(context, parent, step)
  return {
    recipe,
    start,
    card: await readCard(start),
    trainedOn: gridFiles(runFiles(context.home, parent.run).folder).train,
  }
}

export async function prepareForecast(context: Context, fields: Fields, folder: string, call: Call): Promise<Prepared> {
  const { recipe, start, card, trainedOn } = await resolveForecast(context, fields, call)
  const files = gridFiles(folder)
  const options = { signal: call.signal, onUpdate: call.report }
  if (start) await copyFile(start, files.start)
  await using worker = context.supervisor.start('grids')
  using memory = new PeakMemory(worker)
  const { grid, bytes } = await worker.call('plan', { recipe, card }, options)
  checkFreeSpace(
    folder,
    bytes,
    "The run's own copy of the frames",
    'Free some space, choose fewer `dates`, or raise `coarsen`.',
  )
  const { summary, warnings } = await worker.call(
    'prepare',
    { recipe, card, train: files.train, eval: files.eval, earlier: trainedOn },
    options,
  )
  checkRoomForCheckpoints(context, parameterCount(architectureOf(recipe, grid)))
  return { recipe, model: forecasterModel, data: summary, warnings, peak_mb: await memory.sample() }
}

export const engineFor = ({ device, kernels }: Pick<Recipe, 'device' | 'kernels'>, threads: number) => ({
  device,
  kernels,
  threads,
})

export async function estimateForecast(context: Context, fields: Fields, call: Call): Promise<Estimate> {
  const { recipe, card } = await resolveForecast(context, fields, call)
  const options = { signal: call.signal, onUpdate: call.report }
  const { grid, windows } = await context.grids.use((worker) => worker.call('plan', { recipe, card }, options))
  await using worker = context.supervisor.start('forecaster')
  const engine = engineFor(recipe, recipe.threads ?? context.supervisor.cores)
  return await worker.call('estimate', { engine, recipe, grid, windows }, { signal: call.signal })
}

/** Describes a run for the forecaster worker. `folder` holds the run's input files. */
export function forecastJobFor(
  recipe: Recipe,
  folder: string,
  threads: number,
): Omit<ForecastJob, 'checkpoints' | 'resume' | 'hashes'> {
  const files = gridFiles(folder)
  const ifThere = (path: string) => (existsSync(path) ? path : null)
  return {
    engine: engineFor(recipe, threads),
    recipe,
    train: files.train,
    eval: ifThere(files.eval),
    start: ifThere(files.start),
  }
}
