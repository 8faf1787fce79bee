/** Takes a file in, however it was chosen: reads it, keeps a copy, and puts it in the draft. */
import type { DataKind, Dataset, Reading } from '@contract/dataset'
import { WhetstoneError } from '@contract/errors'
import { queryOptions } from '@tanstack/react-query'
import { call, desktop } from '../../api/connection'
import { pathOfFile } from '../../api/files'
import { datasetsQuery, queryClient } from '../../api/queries'
import { Store } from '../../api/store'
import { Task, type Work } from '../../api/task'
import { beginAgent } from '../agent/choice'
import { inspectionQuery } from '../dataset/reading'
import { chooseGrid, earlierRun } from '../forecast/choice'
import { addModel } from '../models/adding'
import { draft, updateDraft } from './draft'

export interface Source extends Pick<Reading, 'more_data' | 'map' | 'sheet' | 'assistant'> {
  name: string
  path: string
  /** What it was last read as. */
  kind?: DataKind
}

interface GridPath {
  grid: string
}

export const intake = new Task<Dataset | GridPath>()

/** A file whose columns the person is choosing, because they could not be told or were told wrongly. */
export const mapping = new Store<Source | null>(null)

export const columnsQuery = ({ path, sheet }: Pick<Source, 'path' | 'sheet'>) =>
  queryOptions({ queryKey: ['columns', path, sheet], queryFn: () => call('datasets.columns', { path, sheet }) })

/** The services point to a flag where a choice of columns, sheet or speakers might help. Here a screen does its work. */
async function offerColumns(error: unknown, source: Source, { signal }: Work): Promise<unknown> {
  if (!(error instanceof WhetstoneError) || !/--(map|sheet|assistant)/.test(error.hint)) return error
  const found = await queryClient.fetchQuery(columnsQuery(source)).catch(() => undefined)
  if (!found || (found.columns.length < 2 && found.sheets.length < 2) || signal.aborted) {
    return new WhetstoneError(error.code, error.message, 'Give each row a prompt and its answer, and drop it again.')
  }
  mapping.set(source)
  return new WhetstoneError(error.code, error.message, 'Mend the file and drop it again, or choose other columns.')
}

async function add(source: Source, work: Work): Promise<Dataset | GridPath> {
  const grid = (await call('grids.add', { path: source.path }, work)).path
  if (grid && source.more_data) {
    const hint = 'Put them in one folder, and choose that.'
    throw new WhetstoneError('bad_request', 'Several grids were dropped at once.', hint)
  }
  if (grid) return { grid }
  try {
    const { dataset, inspection } = await call('datasets.add', source, work)
    queryClient.setQueryData(inspectionQuery(dataset).queryKey, inspection)
    await queryClient.invalidateQueries(datasetsQuery)
    return dataset
  } catch (error) {
    throw await offerColumns(error, source, work)
  }
}

function choose(taken: Dataset | GridPath): void {
  if (!('grid' in taken)) return chooseDataset(taken)
  intake.reset()
  chooseGrid(taken.grid)
}

export function takeSimulation(): void {
  intake.start(async (work) => ({ grid: (await call('grids.add', {}, work)).path! }), choose)
}

function start(locate: (work: Work) => Source | Promise<Source>): void {
  updateDraft({ step: 'data' })
  intake.start(async (work) => add(await locate(work), work), choose)
}

export function chooseDataset(dataset: Dataset | null): void {
  intake.reset()
  mapping.set(null)
  // What was meant for a forecaster does not carry over to a language model.
  if (dataset && (draft.get().grid || earlierRun(true))) updateDraft({ from: null, settings: {} })
  if (dataset && dataset.sha256 !== draft.get().file) {
    // The held-out file of other data would score this run, from inside a closed fold.
    const kept = Object.entries(draft.get().settings).filter(([key]) => key !== 'eval_data' && key !== 'eval_sheet')
    updateDraft({ file: dataset.sha256, settings: Object.fromEntries(kept) })
  }
  updateDraft({ dataset: dataset?.id ?? null, grid: null, ...(dataset?.id !== draft.get().dataset && { clean: [] }) })
  if (dataset?.kind === 'tasks' && !draft.get().agent) beginAgent('math')
}

/** Back to the first question. The model stays chosen, and tasks that were typed are kept. */
export function startOver(): void {
  chooseDataset(null)
  updateDraft({ step: 'data', agent: null, from: null, settings: {} })
}

export function takePath(source: Source): void {
  if (!source.map && source.sheet === undefined) mapping.set(null)
  start(() => source)
}

export function takeHubDataset(name: string): void {
  start(async (work) => ({ name, path: (await call('datasets.fetch', { name }, work)).path }))
}

/** For files that were dropped, or chosen in the browser's own dialog. */
export function takeFiles([file, ...others]: File[]): void {
  if (!file) return
  const isModel = /\.gguf$/i.test(file.name)
  if (isModel && desktop?.pathOf(file)) {
    updateDraft({ step: 'model' })
    return addModel(desktop.pathOf(file), ({ id }) => updateDraft({ model: id }))
  }
  mapping.set(null)
  start(async (work) => {
    if (isModel) {
      const hint = 'To train it, choose "GGUF file" in the next step.'
      throw new WhetstoneError('bad_request', `${file.name} is a model, and this step takes examples.`, hint)
    }
    const [path, more_data] = [await pathOfFile(file, work), [] as string[]]
    for (const other of others) more_data.push(await pathOfFile(other, work))
    return others.length === 0
      ? { name: file.name, path }
      : { name: `${file.name} and ${others.length} more`, path, more_data }
  })
}
