/** Reads a dataset of any file format and any shape as a stream of rows, all of one kind. */
import { type ColumnMap, type DataKind, type DataRow, describeRow, kindOf } from '../contract/dataset'
import { WhetstoneError } from '../contract/errors'
import { defaultMethodFor, type Method, methods } from '../contract/methods'
import { attempt, quoted, RowProblem } from '../formats/row-problem'
import { nameOf, type Place, type PlacedCells, readCells } from './cells'
import { type Change, clean, mapMessages, withSystemPrompt } from './cleaning'
import { rowFingerprint, SeenRows } from './duplicates'
import type { Cells } from './files/format'
import { PictureFinder } from './pictures/finder'
import { PictureLoader } from './pictures/loader'
import { nameOfAll, rowText } from './rejections'
import { UnclearColumns } from './shapes/columns'
import { columnLocator } from './shapes/mapped'
import { rowReader, type ShapedRow } from './shapes/row-reader'
import { hasTaskColumns, looksLikeTask } from './shapes/tasks'
import { fullestRows, promptKeepingReader } from './shapes/unanswered'
import { isHeaderless, type RowSource, survey, type Survey, SURVEYED } from './survey'
import { areThreads, mergeConsecutive, type PlacedThread, readThreads, threadLocator, UnknownSpeaker } from './threads'

export { noUsableRows } from './rejections'

export interface ReadRow extends Pick<PlacedCells, 'cells' | 'text'>, Pick<ShapedRow, 'unread' | 'replyColumn'> {
  /** Left out for a conversation that was gathered from several rows. */
  columns?: ShapedRow['columns'] | undefined
  place: Place
  value: DataRow | RowProblem
  /** The texts that cleaning changed in this row. */
  changes: Change[]
  /** What the first rows of its file showed. */
  survey: Survey
}

/** A file is refused, without reading the rest, if none of this many first rows fits a shape. */
const SHAPE_SAMPLE_ROWS = 1000
const columnsShown = 20

const kindNames: Record<DataKind, string> = {
  chat: 'answers to follow',
  pairs: 'pairs of a chosen and a rejected reply',
  labelled: 'replies labelled true or false',
  text: 'plain text',
  tasks: 'tasks for an agent',
}

function unclearColumnsError(name: string, cells: Cells, cause: UnclearColumns): WhetstoneError {
  if (cause instanceof UnknownSpeaker) {
    const hint =
      'Name the speakers whose replies the model should learn: `--assistant NAME`, or `assistant` in a recipe.'
    return new WhetstoneError('bad_data', `In ${name}, each row is one message. ${cause.message}`, hint)
  }
  const names = cells.slice(0, columnsShown).map(({ column }) => quoted(column))
  const flags = cause.fields.map((field) => `--map ${field}=COLUMN`).join(' ')
  const more = cells.length > columnsShown ? ` and ${cells.length - columnsShown} more` : ''
  return new WhetstoneError(
    'bad_data',
    `It is not clear how to read ${name}. ${cause.message} Its columns are ${names.join(', ')}${more}.`,
    `Choose the columns, by name or by number from 1: \`${flags}\`, or \`map\` in a recipe.`,
    { cause },
  )
}

/**
 * The error for a labelled row after unlabelled ones. The earlier rows may be bad answers whose label was not
 * recognised, so it is not safe to train on them as good answers.
 */
function partlyLabelledError(source: RowSource, place: Place): WhetstoneError {
  return new WhetstoneError(
    'bad_data',
    `${describeRow({ file: nameOf(source), ...place })} is labelled as good or bad, and the rows before it are not.`,
    'Say which labels are good with `good_labels`, or leave their column out with `ignore`.',
  )
}

const withoutCallbacks = (source: RowSource): RowSource => ({ ...source, onBytes: undefined, onNote: undefined })

/**
 * Detects a file of tasks for an agent. Either a row has a column that only an environment reads, or the first rows
 * have prompts and none of them fits another shape.
 */
async function holdsTasks(source: RowSource): Promise<boolean> {
  const { map = {} } = source
  const [read, readTask] = [rowReader(source), rowReader({ ...source, asTasks: true })]
  const fits = (reading: () => unknown) => !(attempt(reading) instanceof RowProblem)
  let [rows, sawTask] = [0, false]
  for await (const { cells } of readCells(withoutCallbacks(source))) {
    if (++rows > SHAPE_SAMPLE_ROWS) break
    if (cells instanceof RowProblem) continue
    const isTask = fits(() => readTask(cells))
    if (isTask && hasTaskColumns(cells)) return true
    const problem = attempt(() => read(cells))
    if (!(problem instanceof RowProblem)) return false
    const wasChosen = map.prompt !== undefined && problem instanceof UnclearColumns
    sawTask ||= isTask && (wasChosen || attempt(() => looksLikeTask(cells)) === true)
  }
  return sawTask
}

/**
 * Samples the first rows to decide whether each is one message or a task. Returns the rows, and the source with the
 * options that they are to be read with.
 */
async function openRows(source: RowSource) {
  const sample: Cells[] = []
  let seen = 0
  for await (const { cells } of readCells(withoutCallbacks(source))) {
    if (!(cells instanceof RowProblem)) sample.push(cells)
    if (++seen > SHAPE_SAMPLE_ROWS || (sample[0] && !attempt(() => threadLocator(source)(sample[0]!)))) break
  }
  const [first] = sample
  const isThreaded = attempt(() => areThreads(sample, source))
  if (isThreaded instanceof UnclearColumns) throw unclearColumnsError(nameOf(source), first!, isThreaded)
  if (isThreaded) return { rows: readThreads(source), settings: { ...source, map: {} }, isThreaded: true }

  const asTasks = source.asTasks ?? (!isHeaderless(first, source) && (await holdsTasks(source)))
  return { rows: readCells(source), settings: { ...source, asTasks }, isThreaded: false }
}

/** Yields each row with the function that applies a shape to it, which a survey of its file's first rows has set up. */
async function* withReaders(rows: AsyncIterable<PlacedThread>, source: RowSource) {
  const locate = columnLocator()
  let file: string | undefined
  let held: PlacedThread[] = []
  let characters = 0
  /** A later file is read by the columns that were recognised in an earlier one. */
  let { trainedColumns } = source
  let impliedMap: ColumnMap | undefined
  let reader: { read: (cells: Cells) => ShapedRow; survey: Survey; finder: PictureFinder } | undefined

  function release() {
    const readable = held.flatMap(({ cells }) => (cells instanceof RowProblem ? [] : [cells]))
    const sample = source.keepsPrompts ? fullestRows(readable) : readable
    const { origin } = held[0]!
    const finder = new PictureFinder(origin ?? { path: source.path, isFolder: false })
    const found = survey(sample, { ...source, trainedColumns }, file ?? nameOf(source), origin && finder)
    const { prompt, answer } = (found.hasLabels && found.implied?.map) || {}
    if (prompt && answer)
      trainedColumns ??= { prompt: [prompt].flat().map(String), answer: [answer].flat().map(String) }
    if (found.note) source.onNote?.(found.note)
    const { implied, pictureColumns, hasPictures } = found
    const settings = { ...source, ...implied, pictureColumns, hasPictures }
    const read = source.keepsPrompts ? promptKeepingReader(settings, locate, impliedMap) : rowReader(settings, locate)
    impliedMap ??= implied?.map
    reader = { read, survey: found, finder }
    const released = held.map((row) => ({ row, ...reader! }))
    ;[held, characters] = [[], 0]
    return released
  }

  for await (const row of rows) {
    if (row.file !== file) {
      if (held.length > 0) yield* release()
      ;[file, reader] = [row.file, undefined]
    }
    if (reader) yield { row, ...reader }
    else if (held.push(row) === SURVEYED.rows || (characters += rowText(row).length) > SURVEYED.characters)
      yield* release()
  }
  if (held.length > 0) yield* release()
}

function withTrimmedAnswer(row: DataRow): DataRow {
  if (!('messages' in row)) return row
  const answer = row.messages.at(-1)!
  return { ...row, messages: row.messages.with(-1, { ...answer, content: answer.content.trim() }) }
}

/** Returns a function that applies the recipe's cleaning, removal of duplicates and system prompt to each row. */
function rowProcessor({ system, clean: wanted = [] }: RowSource, isThreaded = false) {
  const seen = wanted.includes('duplicates') ? new SeenRows() : undefined
  return (given: DataRow, place: Place, changes: Change[]): DataRow => {
    const cleaned = wanted.some((step) => step !== 'duplicates') ? clean(given, wanted, changes) : given
    const row = isThreaded ? mapMessages(cleaned, mergeConsecutive) : cleaned
    const earlier = seen?.add(rowFingerprint(row), place)
    if (earlier) throw new RowProblem(`It repeats ${describeRow(earlier).replace('R', 'r')}.`)
    return system?.trim() ? withSystemPrompt(row, system) : row
  }
}

/** A row's kind. A prompt that a teacher is to answer counts as a conversation. */
export const kindFor = (row: DataRow, { keepsPrompts }: RowSource): DataKind =>
  keepsPrompts && 'task' in row ? 'chat' : kindOf(row)

/** Yields each row, or the reason that it cannot be used. Every row must be of the same kind as the first. */
export async function* readRows(source: RowSource): AsyncGenerator<ReadRow> {
  const { rows, settings, isThreaded } = await openRows(source)
  const processRow = rowProcessor(source, isThreaded)
  const [pictures, pictureColumns] = [new PictureLoader(source), new Set<string>()]
  let count = 0
  let understood = false
  let kind: DataKind | undefined
  let unclear: WhetstoneError | undefined
  for await (const { row, read, survey, finder } of withReaders(rows, settings)) {
    const { cells, text, unread = [], origin: _, ...place } = row
    const shaped = cells instanceof RowProblem ? cells : attempt(() => read(cells))
    if (shaped instanceof UnclearColumns)
      unclear ??= unclearColumnsError(place.file ?? nameOf(source), cells instanceof RowProblem ? [] : cells, shaped)
    else if (shaped !== cells) understood = true
    const details = shaped instanceof RowProblem ? undefined : shaped
    const found = shaped instanceof RowProblem ? shaped : await pictures.load(shaped.row, finder)
    for (const column of details?.pictureColumns ?? []) pictureColumns.add(column)
    for (const note of details?.notes ?? []) source.onNote?.(note)

    const changes: Change[] = []
    const value = attempt(() => {
      if (found instanceof RowProblem) return found
      if (kindFor(found, source) === (kind ??= kindFor(found, source)))
        return processRow(survey.hasLabels ? withTrimmedAnswer(found) : found, place, changes)
      if (kind === 'chat' && 'label' in found) throw partlyLabelledError(source, place)
      return new RowProblem(`It is not like the rows before it, which hold ${kindNames[kind]}.`)
    })
    yield {
      place,
      value,
      cells,
      text,
      changes,
      survey,
      unread: [...unread, ...(details?.unread ?? [])],
      replyColumn: details?.replyColumn,
      columns: isThreaded ? undefined : details?.columns,
    }
    if (++count >= SHAPE_SAMPLE_ROWS && unclear && !understood) break
  }
  if (unclear && !understood) throw unclear
  await pictures.finish([...pictureColumns])
  if (count === 0) {
    const hint = 'Add rows with a prompt and an answer in each, or choose another file.'
    throw new WhetstoneError(
      'empty_file',
      `${nameOfAll(source)} ${source.more_data?.length ? 'have' : 'has'} no rows.`,
      hint,
    )
  }
}

/**
 * Applies `read` to a held-out file. The column map was chosen for the training file, so if it does not fit this file,
 * the columns are detected instead.
 */
export async function readHeldOut<Result>(source: RowSource, read: (source: RowSource) => Promise<Result>) {
  try {
    return await read(source)
  } catch (error) {
    if (!source.map || !(error instanceof WhetstoneError && error.cause instanceof UnclearColumns)) throw error
    return read({ ...source, map: undefined })
  }
}

export function checkKind(source: Pick<RowSource, 'path'>, kind: DataKind, method: Method): void {
  const wanted = methods[method].data
  if (kind === wanted) return
  throw new WhetstoneError(
    'bad_data',
    `${nameOf(source)} holds ${kindNames[kind]}, and the method ${method} takes ${{ ...kindNames, grid: 'a grid' }[wanted]}.`,
    `Set \`method\` to ${defaultMethodFor(kind)}, or choose other columns with \`map\`.`,
  )
}
