/** Imports data, however it was chosen: the host reads it and keeps a copy, and the draft then selects it. */
import { type Columns, DataKind, type Dataset, Layout, Reading } from '@contract/dataset'
import { WhetstoneError } from '@contract/errors'
import { queryOptions } from '@tanstack/react-query'
import { z } from 'zod'
import { call, desktop } from '../../api/connection'
import { type Dropped, locateDropped } from '../../api/dropped'
import { datasetsQuery, queryClient } from '../../api/queries'
import { SavedStore } from '../../api/saved-store'
import { Task, type TaskOptions } from '../../api/task'
import { beginAgent } from '../agent/agent-draft'
import { addDataset, inspectionQuery, readingOf } from '../dataset/reading'
import { chooseGrid, earlierRun } from '../forecast/grid-draft'
import { addModel } from '../models/adding'
import { Picks } from './column-picks'
import { draft, updateDraft } from './draft'

const Source = Reading.pick({ more_data: true, map: true }).extend({
  ...Layout.shape,
  name: z.string(),
  path: z.string(),
  /** The kind of data that the file was last read as, and the id of the dataset that this made. */
  kind: DataKind.optional(),
  replaces: z.string().optional(),
  /** What has been picked in the column chooser so far. */
  picks: Picks.optional(),
})
export type Source = z.infer<typeof Source>

interface GridPath {
  grid: string
}

export const importTask = new Task<Dataset | GridPath>()

/** What was dropped and has reached the host, until reading it succeeds, fails or is cancelled. */
const beingRead = new SavedStore('whetstone.reading', Source.nullable(), null)
importTask.subscribe(() => {
  const state = importTask.get()
  // A page that is closing loses its connection first, and a question of consent is still to be answered.
  const goesOn =
    state.status === 'working' ||
    (state.status === 'failed' && ['disconnected', 'not_approved'].includes(state.failure.code))
  if (!goesOn) beingRead.set(null)
})

/** The file that `ColumnChooser` is showing, because detecting its columns failed or gave the wrong result. */
export const sourceToMap = new SavedStore('whetstone.columns', Source.nullable(), null)

export const columnsQuery = ({ path, sheet, header_row }: Pick<Source, 'path' | 'sheet' | 'header_row'>) =>
  queryOptions({
    queryKey: ['columns', path, sheet, header_row],
    queryFn: () => call('datasets.columns', { path, sheet, header_row }),
  })

/** Whether a file has columns, sheets or a header row to choose among. */
export const hasChoices = ({ columns, sheets, first_rows = [] }: Columns) =>
  columns.length > 1 || sheets.length > 1 || first_rows.length > 1

/** Opens the column chooser on a dataset, to read it in another way. */
export function changeColumns(dataset: Dataset): void {
  const { id, name, path, kind } = dataset
  importTask.reset()
  // Labels may have been recognised by their values, so the names of the columns would not show what is being read.
  const { column: answer, text_columns: prompt } =
    queryClient.getQueryData(inspectionQuery(dataset).queryKey)?.task ?? {}
  const map = answer !== undefined && prompt?.length ? { prompt, answer, ...dataset.map } : dataset.map
  sourceToMap.set({ name, path, kind, replaces: id, ...readingOf(dataset), map })
}

/**
 * Adapts an import error whose hint names a flag for reading the file in another way. Opens the column chooser if the
 * file has anything to choose from, and replaces the command-line hint with one that suits the app.
 */
async function offerColumns(error: unknown, source: Source, { signal }: TaskOptions): Promise<unknown> {
  if (
    !(error instanceof WhetstoneError) ||
    error.code === 'not_approved' ||
    !/--(map|sheet|assistant|header-row)/.test(error.hint)
  )
    return error
  const found = await queryClient.fetchQuery(columnsQuery(source)).catch(() => undefined)
  if (!found || !hasChoices(found) || signal.aborted) {
    return new WhetstoneError(error.code, error.message, 'Give each row a prompt and its answer, and drop it again.')
  }
  sourceToMap.set(source)
  return new WhetstoneError(error.code, error.message, 'Mend the file and drop it again, or choose other columns.')
}

let lastRead: Source | undefined

async function add(source: Source, options: TaskOptions): Promise<Dataset | GridPath> {
  const grid = (await call('grids.add', { path: source.path }, options)).path
  if (grid && source.more_data) {
    const hint = 'Put them in one folder, and choose that.'
    throw new WhetstoneError('bad_request', 'Several grids were dropped at once.', hint)
  }
  if (grid) return { grid }
  lastRead = source
  try {
    return await addDataset(source, options)
  } catch (error) {
    throw await offerColumns(error, source, options)
  }
}

function choose(taken: Dataset | GridPath): void {
  if (!('grid' in taken)) {
    chooseDataset(taken)
    return void queryClient.invalidateQueries(datasetsQuery)
  }
  importTask.reset()
  sourceToMap.set(null)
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

const KEYS_OF_ONE_FILE = ['eval_data', 'eval_sheet', 'schema', 'hold_out_like']

export function chooseDataset(dataset: Dataset | null): void {
  importTask.reset()
  sourceToMap.set(null)
  // A forecaster's settings and earlier stage do not carry over to a language model.
  if (dataset && (draft.get().grid || earlierRun(true))) updateDraft({ from: null, settings: {} })
  if (dataset && dataset.sha256 !== draft.get().file) {
    // Drop what went with the previous data, such as its held-out file. That would otherwise score this run unnoticed,
    // because its setting is in a collapsed section.
    const kept = Object.entries(draft.get().settings).filter(([key]) => !KEYS_OF_ONE_FILE.includes(key))
    // A file that was mended and dropped again keeps its cleaning, or the addresses in it would be back unnoticed.
    const known = queryClient.getQueryData(datasetsQuery.queryKey) ?? []
    const isMended = known.some(({ sha256, name }) => sha256 === draft.get().file && name === dataset.name)
    const { file, clean, earlierClean } = draft.get()
    updateDraft({
      file: dataset.sha256,
      settings: Object.fromEntries(kept),
      clean: earlierClean[dataset.sha256] ?? (isMended ? clean : []),
      earlierClean: { ...earlierClean, ...(file && { [file]: clean }) },
    })
  }
  updateDraft({ dataset: dataset?.id ?? null, grid: null })
  if (dataset?.kind === 'tasks' && !draft.get().agent) beginAgent('math')
}

/** Returns the wizard to its first step. The chosen model and any typed tasks are kept. */
export function startOver(): void {
  // Leaving an agent would shelve it, but this discards it.
  if (draft.get().agent) updateDraft({ agent: null, shelved: null })
  chooseDataset(null)
  updateDraft({ step: 'data', agent: null, from: null, settings: {} })
}

export function importPath(source: Source): void {
  if (!source.map && source.sheet === undefined) sourceToMap.set(null)
  start(() => source)
}

/** Reads the data again once the question that stopped its import has been answered. */
export function answerImport(reading: Reading): void {
  start(() => ({ ...lastRead!, ...reading }))
}

export function importHubDataset(name: string): void {
  start((options) => call('datasets.fetch', { name }, options))
}

/**
 * Imports files and folders that were dropped or picked in the browser's dialog. On the desktop, a GGUF file is added
 * as a model instead.
 */
export function importDropped(items: Dropped[]): void {
  const file = items[0]?.file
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
    const source = await locateDropped(items, options)
    if (!options.signal.aborted) beingRead.set(source)
    return source
  })
}

/** Goes on with what had been dropped, and was being read, when the page was reloaded or closed. */
export function resumeImport(): void {
  const source = beingRead.get()
  if (source && importTask.get().status === 'idle') start(() => source)
}
