/** A file of any format and shape, as a stream of rows of one kind. */
import { basename } from 'node:path'
import { type ColumnMap, type DataKind, type DataRow, kindOf, type Rejection } from '../contract/dataset'
import { WhetstoneError } from '../contract/errors'
import { kindFor, type Method, methodFor } from '../contract/methods'
import type { Cells } from './files/format'
import { formatOf } from './files/formats'
import { openTextFile, type ReadOptions } from './files/text-file'
import { attempt, quoted, RowProblem } from './row-problem'
import { UnclearColumns } from './shapes/columns'
import { headerHints, rowReader } from './shapes/shapes'
import { hasTaskColumns, looksLikeTask } from './shapes/tasks'

export interface DataSource extends ReadOptions {
  path: string
  map?: ColumnMap
  /** Reads every row that has a prompt as a task. */
  asTasks?: boolean
}

/** A file whose first rows fit no shape is refused without reading the rest. */
const rowsToFindShape = 1000
const columnsShown = 20

const kindNames: Record<DataKind, string> = {
  chat: 'answers to follow',
  pairs: 'pairs of a chosen and a rejected reply',
  labelled: 'replies labelled true or false',
  text: 'plain text',
  tasks: 'tasks for an agent',
}

export function nameOf(source: DataSource): string {
  return basename(source.path)
}

export async function* readCells(source: DataSource): AsyncGenerator<Cells | RowProblem> {
  const file = await openTextFile(source.path, source)
  const hints = headerHints(source.map ?? {})
  yield* formatOf(file, hints).read(file, hints)
}

function unclearFile(source: DataSource, cells: Cells, cause: UnclearColumns): WhetstoneError {
  const names = cells.slice(0, columnsShown).map(({ column }) => quoted(column))
  const more = cells.length > columnsShown ? ` and ${cells.length - columnsShown} more` : ''
  return new WhetstoneError(
    'bad_data',
    `It is not clear how to read ${nameOf(source)}. ${cause.message} Its columns are ${names.join(', ')}${more}.`,
    'Choose the columns, by name or by number from 1: `--map prompt=COLUMN --map answer=COLUMN`, or `map` in a recipe.',
    { cause },
  )
}

/** The rows before it may be the bad answers, under a label that was not understood. */
function partlyRated(source: DataSource, row: number): WhetstoneError {
  return new WhetstoneError(
    'bad_data',
    `Row ${row} of ${nameOf(source)} is labelled as good or bad, and the rows before it are not.`,
    'Label every row true or false. To ignore the labels, choose the columns: `--map prompt=COLUMN --map answer=COLUMN`.',
  )
}

/** A file holds tasks when it says so, or when its first rows have prompts and none has anything else to learn from. */
async function holdsTasks({ path, map = {}, signal }: DataSource): Promise<boolean> {
  const [read, readTask] = [rowReader(map), rowReader(map, true)]
  const fits = (reading: () => unknown) => !(attempt(reading) instanceof RowProblem)
  let [rows, sawTask] = [0, false]
  for await (const cells of readCells({ path, map, signal })) {
    if (++rows > rowsToFindShape) break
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

/** Yields each row with its number, counted from 1, or the reason that it cannot be used. The first sets the kind. */
export async function* readRows(source: DataSource): AsyncGenerator<{ row: number; value: DataRow | RowProblem }> {
  const read = rowReader(source.map ?? {}, source.asTasks ?? (await holdsTasks(source)))
  let row = 0
  let understood = false
  let kind: DataKind | undefined
  let unclear: WhetstoneError | undefined
  for await (const cells of readCells(source)) {
    let value = cells instanceof RowProblem ? cells : attempt(() => read(cells))
    if (value instanceof UnclearColumns) unclear ??= unclearFile(source, cells as Cells, value)
    else if (value !== cells) understood = true
    if (!(value instanceof RowProblem) && kindOf(value) !== (kind ??= kindOf(value))) {
      if (kind === 'chat' && 'label' in value) throw partlyRated(source, row + 1)
      value = new RowProblem(`It is not like the rows before it, which hold ${kindNames[kind]}.`)
    }
    yield { row: ++row, value }
    if (unclear && !understood && row >= rowsToFindShape) break
  }
  if (unclear && !understood) throw unclear
  if (row === 0) {
    const hint = 'Add rows with a prompt and an answer in each, or choose another file.'
    throw new WhetstoneError('empty_file', `${nameOf(source)} has no rows.`, hint)
  }
}

export function checkKind(source: DataSource, kind: DataKind, method: Method): void {
  if (kind === kindFor(method)) return
  throw new WhetstoneError(
    'bad_data',
    `${nameOf(source)} holds ${kindNames[kind]}, and the method ${method} takes ${kindNames[kindFor(method)]}.`,
    `Set \`method\` to ${methodFor[kind]}, or choose other columns with \`map\`.`,
  )
}

export function noUsableRows(source: DataSource, rows: number, [first]: Rejection[], hint?: string): WhetstoneError {
  const subject = rows === 1 ? 'The only row' : `None of the ${rows} rows`
  return new WhetstoneError(
    'no_usable_rows',
    `${subject} of ${nameOf(source)} ${rows === 1 ? 'cannot' : 'can'} be used. Row ${first!.row}: ${first!.reason}`,
    hint ?? 'Mend the rows, or choose other columns with `--map`. `whetstone data inspect` gives the reason for each.',
  )
}
