/** Takes a file in, however it was chosen: reads it, keeps a copy, and puts it in the draft. */
import type { ColumnMap, DataKind, Dataset } from '@contract/dataset'
import { WhetstoneError } from '@contract/errors'
import { queryOptions } from '@tanstack/react-query'
import { call, desktop } from '../../api/connection'
import { pathOfFile } from '../../api/files'
import { datasetsQuery, queryClient } from '../../api/queries'
import { Store } from '../../api/store'
import { Task, type Work } from '../../api/task'
import { beginAgent } from '../agent/choice'
import { chooseGrid, earlierRun } from '../forecast/choice'
import { addModel } from '../models/adding'
import { draft, updateDraft } from './draft'

export interface Source {
  name: string
  path: string
  map?: ColumnMap
  /** What it was last read as. */
  kind?: DataKind
}

interface GridPath {
  grid: string
}

export const intake = new Task<Dataset | GridPath>()

/** A file whose columns the person is choosing, because they could not be told or were told wrongly. */
export const mapping = new Store<Source | null>(null)

export const inspectionQuery = ({ path, map }: Dataset) =>
  queryOptions({
    queryKey: ['inspection', path, map],
    queryFn: ({ signal }) => call('datasets.inspect', { path, map }, { signal }),
    // The path is of Whetstone's own copy, which never changes.
    staleTime: Infinity,
  })

export const columnsQuery = (path: string) =>
  queryOptions({
    queryKey: ['columns', path],
    queryFn: async () => (await call('datasets.columns', { path })).columns,
  })

/** The services point to the `--map` flag where other columns might help. Here a screen does that flag's work. */
async function offerColumns(error: unknown, source: Source, { signal }: Work): Promise<unknown> {
  if (!(error instanceof WhetstoneError) || !error.hint.includes('--map')) return error
  const columns = await queryClient.fetchQuery(columnsQuery(source.path)).catch(() => [])
  if (columns.length < 2 || signal.aborted) {
    return new WhetstoneError(error.code, error.message, 'Give each row a prompt and its answer, and drop it again.')
  }
  mapping.set(source)
  return new WhetstoneError(error.code, error.message, 'Mend the file and drop it again, or choose other columns.')
}

async function add(source: Source, work: Work): Promise<Dataset | GridPath> {
  const grid = (await call('grids.add', { path: source.path }, work)).path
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
  updateDraft({ dataset: dataset?.id ?? null, grid: null })
  if (dataset?.kind === 'tasks' && !draft.get().agent) beginAgent('math')
}

export function takePath(source: Source): void {
  if (!source.map) mapping.set(null)
  start(() => source)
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
    if (others.length > 0) {
      const hint = 'Drop one file. To train on several, join them first, or choose a folder of grids.'
      throw new WhetstoneError('bad_request', `${others.length + 1} files were dropped at once.`, hint)
    }
    return { name: file.name, path: await pathOfFile(file, work) }
  })
}
