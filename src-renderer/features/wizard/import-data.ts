/** Imports data, however it was chosen: the host reads it and keeps a copy, and the draft then selects it. */
import type { DataKind, Dataset, Reading } from '@contract/dataset'
import { WhetstoneError } from '@contract/errors'
import { queryOptions } from '@tanstack/react-query'
import { call, desktop } from '../../api/connection'
import { pathOfFile } from '../../api/files'
import { datasetsQuery, queryClient } from '../../api/queries'
import { Store } from '../../api/store'
import { Task, type TaskOptions } from '../../api/task'
import { beginAgent } from '../agent/agent-draft'
import { inspectionQuery } from '../dataset/reading'
import { chooseGrid, earlierRun } from '../forecast/grid-draft'
import { addModel } from '../models/adding'
import { draft, updateDraft } from './draft'

export interface Source extends Pick<Reading, 'more_data' | 'map' | 'sheet' | 'assistant'> {
  name: string
  path: string
  /** The kind of data that the file was last read as. */
  kind?: DataKind
}

interface GridPath {
  grid: string
}

export const importTask = new Task<Dataset | GridPath>()

/** The file that `ColumnChooser` is showing, because detecting its columns failed or gave the wrong result. */
export const sourceToMap = new Store<Source | null>(null)

export const columnsQuery = ({ path, sheet }: Pick<Source, 'path' | 'sheet'>) =>
  queryOptions({ queryKey: ['columns', path, sheet], queryFn: () => call('datasets.columns', { path, sheet }) })

/**
 * Adapts an import error whose hint names the flag --map, --sheet or --assistant. Opens the column chooser if the file
 * has columns or sheets to choose from, and replaces the command-line hint with one that suits the app.
 */
async function offerColumns(error: unknown, source: Source, { signal }: TaskOptions): Promise<unknown> {
  if (!(error instanceof WhetstoneError) || !/--(map|sheet|assistant)/.test(error.hint)) return error
  const found = await queryClient.fetchQuery(columnsQuery(source)).catch(() => undefined)
  if (!found || (found.columns.length < 2 && found.sheets.length < 2) || signal.aborted) {
    return new WhetstoneError(error.code, error.message, 'Give each row a prompt and its answer, and drop it again.')
  }
  sourceToMap.set(source)
  return new WhetstoneError(error.code, error.message, 'Mend the file and drop it again, or choose other columns.')
}

async function add(source: Source, options: TaskOptions): Promise<Dataset | GridPath> {
  const grid = (await call('grids.add', { path: source.path }, options)).path
  if (grid && source.more_data) {
    const hint = 'Put them in one folder, and choose that.'
    throw new WhetstoneError('bad_request', 'Several grids were dropped at once.', hint)
  }
  if (grid) return { grid }
  try {
    const { dataset, inspection } = await call('datasets.add', source, options)
    queryClient.setQueryData(inspectionQuery(dataset).queryKey, inspection)
    await queryClient.invalidateQueries(datasetsQuery)
    return dataset
  } catch (error) {
    throw await offerColumns(error, source, options)
  }
}

function choose(taken: Dataset | GridPath): void {
  if (!('grid' in taken)) return chooseDataset(taken)
  importTask.reset()
  chooseGrid(taken.grid)
}

/** Has the host simulate the sample flow, and selects it as a forecaster's data. */
export function importSimulation(): void {
  importTask.start(async (options) => ({ grid: (await call('grids.add', {}, options)).path! }), choose)
}

function start(locate: (options: TaskOptions) => Source | Promise<Source>): void {
  updateDraft({ step: 'data' })
  importTask.start(async (options) => add(await locate(options), options), choose)
}

export function chooseDataset(dataset: Dataset | null): void {
  importTask.reset()
  sourceToMap.set(null)
  // A forecaster's settings and earlier stage do not carry over to a language model.
  if (dataset && (draft.get().grid || earlierRun(true))) updateDraft({ from: null, settings: {} })
  if (dataset && dataset.sha256 !== draft.get().file) {
    // Drop the previous data's held-out file. It would otherwise score this run unnoticed, because its setting is in a
    // collapsed section.
    const kept = Object.entries(draft.get().settings).filter(([key]) => key !== 'eval_data' && key !== 'eval_sheet')
    updateDraft({ file: dataset.sha256, settings: Object.fromEntries(kept) })
  }
  updateDraft({ dataset: dataset?.id ?? null, grid: null, ...(dataset?.id !== draft.get().dataset && { clean: [] }) })
  if (dataset?.kind === 'tasks' && !draft.get().agent) beginAgent('math')
}

/** Returns the wizard to its first step. The chosen model and any typed tasks are kept. */
export function startOver(): void {
  chooseDataset(null)
  updateDraft({ step: 'data', agent: null, from: null, settings: {} })
}

export function importPath(source: Source): void {
  if (!source.map && source.sheet === undefined) sourceToMap.set(null)
  start(() => source)
}

export function importHubDataset(name: string): void {
  start(async (options) => ({ name, path: (await call('datasets.fetch', { name }, options)).path }))
}

/**
 * Imports files that were dropped or picked in the browser's dialog. On the desktop, a GGUF file is added as a model
 * instead.
 */
export function importFiles([file, ...others]: File[]): void {
  if (!file) return
  const isModel = /\.gguf$/i.test(file.name)
  if (isModel && desktop?.pathOf(file)) {
    updateDraft({ step: 'model' })
    return addModel(desktop.pathOf(file), ({ id }) => updateDraft({ model: id }))
  }
  sourceToMap.set(null)
  start(async (options) => {
    if (isModel) {
      const hint = 'To train it, choose "GGUF file" in the next step.'
      throw new WhetstoneError('bad_request', `${file.name} is a model, and this step takes examples.`, hint)
    }
    const [path, more_data] = [await pathOfFile(file, options), [] as string[]]
    for (const other of others) more_data.push(await pathOfFile(other, options))
    return others.length === 0
      ? { name: file.name, path }
      : { name: `${file.name} and ${others.length} more`, path, more_data }
  })
}
