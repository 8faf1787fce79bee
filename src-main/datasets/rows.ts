/** Reads a dataset of any file format and any shape as a stream of rows, all of one kind. */
import { type DataKind, type DataRow, describeRow, kindOf, type Rejection } from '../contract/dataset'
import { WhetstoneError } from '../contract/errors'
import { defaultMethodFor, type Method, methods } from '../contract/methods'
import { attempt, quoted, RowProblem } from '../formats/row-problem'
import { type DataSource, nameOf, type Place, type PlacedCells, readCells } from './cells'
import { type Change, clean, mapMessages, withSystemPrompt } from './cleaning'
import { rowFingerprint, SeenRows } from './duplicates'
import type { Cells } from './files/format'
import { UnclearColumns } from './shapes/columns'
import { rowReader } from './shapes/shapes'
import { hasTaskColumns, looksLikeTask } from './shapes/tasks'
import { areThreads, mergeConsecutive, readThreads, threadLocator, UnknownSpeaker } from './threads'

export interface ReadRow extends Pick<PlacedCells, 'cells'> {
  place: Place
  value: DataRow | RowProblem
  /** The texts that cleaning changed in this row. */
  changes: Change[]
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

export const rejectionOf = (place: Place, { message }: RowProblem): Rejection => ({ ...place, reason: message })

function unclearColumnsError(source: DataSource, cells: Cells, cause: UnclearColumns): WhetstoneError {
  if (cause instanceof UnknownSpeaker) {
    const hint =
      'Name the speakers whose replies the model should learn: `--assistant NAME`, or `assistant` in a recipe.'
    return new WhetstoneError('bad_data', `In ${nameOf(source)}, each row is one message. ${cause.message}`, hint)
  }
  const names = cells.slice(0, columnsShown).map(({ column }) => quoted(column))
  const more = cells.length > columnsShown ? ` and ${cells.length - columnsShown} more` : ''
  return new WhetstoneError(
    'bad_data',
    `It is not clear how to read ${nameOf(source)}. ${cause.message} Its columns are ${names.join(', ')}${more}.`,
    'Choose the columns, by name or by number from 1: `--map prompt=COLUMN --map answer=COLUMN`, or `map` in a recipe.',
    { cause },
  )
}

/**
 * The error for a labelled row after unlabelled ones. The earlier rows may be bad answers whose label was not
 * recognised, so it is not safe to train on them as good answers.
 */
function partlyLabelledError(source: DataSource, place: Place): WhetstoneError {
  return new WhetstoneError(
    'bad_data',
    `${describeRow({ file: nameOf(source), ...place })} is labelled as good or bad, and the rows before it are not.`,
    'Label every row true or false. To ignore the labels, choose the columns: `--map prompt=COLUMN --map answer=COLUMN`.',
  )
}

const withoutCallbacks = (source: DataSource): DataSource => ({ ...source, onBytes: undefined, onNote: undefined })

/**
 * Detects a file of tasks for an agent. Either a row has a column that only an environment reads, or the first rows
 * have prompts and none of them fits another shape.
 */
async function holdsTasks(source: DataSource): Promise<boolean> {
  const { map = {} } = source
  const [read, readTask] = [rowReader(map), rowReader(map, true)]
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
 * Samples the first rows to decide how the file is read: as one message in each row, as two columns with no header, as
 * tasks, or by its column names. Returns the rows, and the function that applies a shape to each.
 */
async function openRows(
  source: DataSource,
): Promise<{ rows: AsyncIterable<PlacedCells>; read: (cells: Cells) => DataRow; isThreaded?: boolean }> {
  const sample: Cells[] = []
  let seen = 0
  for await (const { cells } of readCells(withoutCallbacks(source))) {
    if (!(cells instanceof RowProblem)) sample.push(cells)
    if (++seen > SHAPE_SAMPLE_ROWS || (sample[0] && !attempt(() => threadLocator(source)(sample[0]!)))) break
  }
  const [first] = sample
  const isThreaded = attempt(() => areThreads(sample, source))
  if (isThreaded instanceof UnclearColumns) throw unclearColumnsError(source, first!, isThreaded)
  if (isThreaded) return { rows: readThreads(source), read: rowReader({}, source.asTasks), isThreaded: true }

  const isHeaderless =
    first?.map(({ column }) => column).join() === '1,2' &&
    Object.keys(source.map ?? {}).length === 0 &&
    /\p{L}/u.test(JSON.stringify(first[0]!.value))
  if (isHeaderless)
    source.onNote?.(
      `${nameOf(source)} has no header, so its first column is taken as the prompt and its second as the answer.`,
    )
  const asTasks = source.asTasks ?? (!isHeaderless && (await holdsTasks(source)))
  return {
    rows: readCells(source),
    read: rowReader(isHeaderless ? { prompt: 1, answer: 2 } : (source.map ?? {}), asTasks),
  }
}

/** Returns a function that applies the recipe's cleaning, removal of duplicates and system prompt to each row. */
function rowProcessor({ system, clean: wanted = [] }: DataSource, isThreaded = false) {
  const seen = wanted.includes('duplicates') ? new SeenRows() : undefined
  return (given: DataRow, place: Place, changes: Change[]): DataRow => {
    const cleaned = wanted.some((step) => step !== 'duplicates') ? clean(given, wanted, changes) : given
    const row = isThreaded ? mapMessages(cleaned, mergeConsecutive) : cleaned
    const earlier = seen?.add(rowFingerprint(row), place)
    if (earlier) throw new RowProblem(`It repeats ${describeRow(earlier).replace('R', 'r')}.`)
    return system?.trim() ? withSystemPrompt(row, system) : row
  }
}

/** Yields each row, or the reason that it cannot be used. Every row must be of the same kind as the first. */
export async function* readRows(source: DataSource): AsyncGenerator<ReadRow> {
  const { rows, read, isThreaded } = await openRows(source)
  const processRow = rowProcessor(source, isThreaded)
  let count = 0
  let understood = false
  let kind: DataKind | undefined
  let unclear: WhetstoneError | undefined
  for await (const { cells, ...place } of rows) {
    const found = cells instanceof RowProblem ? cells : attempt(() => read(cells))
    if (found instanceof UnclearColumns)
      unclear ??= unclearColumnsError(source, cells instanceof RowProblem ? [] : cells, found)
    else if (found !== cells) understood = true

    const changes: Change[] = []
    const value = attempt(() => {
      if (found instanceof RowProblem) return found
      if (kindOf(found) === (kind ??= kindOf(found))) return processRow(found, place, changes)
      if (kind === 'chat' && 'label' in found) throw partlyLabelledError(source, place)
      return new RowProblem(`It is not like the rows before it, which hold ${kindNames[kind]}.`)
    })
    yield { place, value, cells, changes }
    if (++count >= SHAPE_SAMPLE_ROWS && unclear && !understood) break
  }
  if (unclear && !understood) throw unclear
  if (count === 0) {
    const hint = 'Add rows with a prompt and an answer in each, or choose another file.'
    throw new WhetstoneError('empty_file', `${nameOf(source)} has no rows.`, hint)
  }
}

export function checkKind(source: Pick<DataSource, 'path'>, kind: DataKind, method: Method): void {
  const wanted = methods[method].data
  if (kind === wanted) return
  throw new WhetstoneError(
    'bad_data',
    `${nameOf(source)} holds ${kindNames[kind]}, and the method ${method} takes ${{ ...kindNames, grid: 'a grid' }[wanted]}.`,
    `Set \`method\` to ${defaultMethodFor(kind)}, or choose other columns with \`map\`.`,
  )
}

export function noUsableRows(source: DataSource, rows: number, [first]: Rejection[], hint?: string): WhetstoneError {
  const subject = rows === 1 ? 'The only row' : `None of the ${rows} rows`
  return new WhetstoneError(
    'no_usable_rows',
    `${subject} of ${nameOf(source)} ${rows === 1 ? 'cannot' : 'can'} be used. ${describeRow(first!)}: ${first!.reason}`,
    hint ?? 'Mend the rows, or choose other columns with `--map`. `whetstone data inspect` gives the reason for each.',
  )
}
