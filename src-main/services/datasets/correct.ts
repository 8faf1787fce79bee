/** Saves a copy of a run's data with corrected answers as a dataset, and gives the recipe that trains on it. */
import { basename } from 'node:path'
import type { z } from 'zod'
import type { Calls } from '../../contract/channels'
import { type Dataset, Layout, Reading } from '../../contract/dataset'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import type { Recipe } from '../../contract/recipe'
import type { Context } from '../../runtime/context'
import { checkFreeSpace } from '../../runtime/disk'
import { runFiles } from '../../runtime/run-files'
import { scratchFolder } from '../../runtime/scratch'
import { saveDataset } from '../../store/datasets'
import { currentRun } from '../runs/orphans'
import { recipeOf } from '../runs/recipes'
import { readTask } from '../tasks/files'
import { unchangedSource } from '../tasks/source'
import { copyIntoHome } from './copies'
import { listFilesWithSizes } from './locate'

type Request = z.output<Calls['datasets.correct']['input']>

/**
 * The keys that put the copy at `path` in place of what the held-out rows came from. A copy has no sheets. The next seed
 * holds out other rows: with the same ones, no corrected row would be trained on, and the same weights would come out.
 */
function replacing({ eval_data, seed }: Recipe, path: string): Partial<Recipe> {
  return eval_data === undefined
    ? { data: path, more_data: undefined, sheet: undefined, hold_out_like: undefined, seed: (seed + 1) % 2 ** 32 }
    : { eval_data: path, eval_sheet: undefined }
}

export async function correctData(context: Context, { run: id, corrections }: Request, call: CallContext<Progress>) {
  const { run, recipe } = currentRun(context, id)
  const { folder } = runFiles(context.home, run)
  const sources = await unchangedSource(folder, recipe)
  const [path, ...more_data] = sources
  const reading = { ...Reading.parse(recipe), path, more_data }
  const heldOutFile = recipe.eval_data !== undefined && {
    sheet: recipe.eval_sheet ?? recipe.sheet,
    trained_columns: (await readTask(folder))?.columns,
  }

  await using scratch = await scratchFolder(context.home)
  const bytes = (await listFilesWithSizes(sources)).reduce((total, file) => total + file.bytes, 0)
  checkFreeSpace(scratch.path, bytes, 'Copying the data')
  await using reader = context.supervisor.start('reader')
  const { paths, map, rows, usable, corrected, pictures } = await reader.call(
    'correct',
    { ...reading, ...heldOutFile, corrections, out: scratch.path },
    { signal: call.signal, onUpdate: call.report },
  )

  const layout = { map, ...Layout.parse({ ...recipe, sheet: undefined }) }
  const dataset: Dataset = {
    ...(await copyIntoHome(context, paths, layout, call, pictures)),
    name: basename(paths[0]!) + (paths.length > 1 ? ` and ${paths.length - 1} more` : ''),
    kind: 'chat',
    rows,
    usable,
    ...layout,
    created_at: new Date().toISOString(),
  }
  saveDataset(context.db, dataset)
  const fields = { ...recipeOf(context, run).recipe, ...replacing(recipe, dataset.path) }
  return {
    dataset,
    corrected,
    recipe: Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined)),
  }
}
