/** Reads one sheet of an XLSX workbook, with each cell as the text that a spreadsheet shows. */
import { WhetstoneError } from '../../contract/errors'
import { quoted } from '../../formats/row-problem'
import { type BinaryReader, type DataFile, type HeaderHints, parsedRow, type ReadOptions } from './format'
import { findKnownHeader, SAMPLED_RECORDS } from './header'
import { openTable } from './open-table'
import { cellsUnder, checkColumns, isBlank, namedCells, type TableRecord, withUnnamed } from './table'
import type { MergedRange, SheetRow, Workbook } from './workbook'

const openWorkbook = async (file: DataFile, signal?: AbortSignal) =>
  (await import('./workbook')).Workbook.open(file, signal)

const MAX_SHEET_ROWS = 2 ** 20

const listNames = (names: string[]) => names.slice(0, 20).map(quoted).join(', ')

/**
 * Gives the value of each merged range to every row that it spans. A row with nothing of its own stays blank, since it
 * only adds height to the row above. A range that spans columns has its value in the first, as a title does.
 */
async function* fillMerged(rows: AsyncIterable<SheetRow>, ranges: MergedRange[]): AsyncGenerator<SheetRow> {
  const waiting = ranges.toSorted((one, other) => other.first - one.first)
  const open = new Map<number, { last: number; source: SheetRow }>()
  for await (const row of rows) {
    for (const [column, { last }] of open) if (last < row.line) open.delete(column)
    const hasOwn = row.faults.size > 0 || row.cells.some((cell, column) => !open.has(column) && cell.trim() !== '')
    const cells = hasOwn ? [...row.cells] : []
    for (const [column, { source }] of hasOwn ? open : []) {
      cells[column] = source.cells[column] ?? ''
      if (source.faults.has(column)) row.faults.set(column, source.faults.get(column)!)
      if (source.stored.has(column)) row.stored.set(column, source.stored.get(column)!)
    }
    while (waiting.length > 0 && waiting.at(-1)!.first <= row.line) {
      const { column, first, last } = waiting.pop()!
      if (first === row.line) open.set(column, { last, source: row })
    }
    yield { ...row, cells: Array.from(cells, (cell = '') => cell) }
  }
}

/** Returns the first rows that are not blank. */
async function sample(rows: AsyncIterable<SheetRow>): Promise<TableRecord[]> {
  const records: TableRecord[] = []
  for await (const { cells, line } of rows) {
    const isAfterGap = line > (records.at(-1)?.line ?? 0) + 1
    if (!isBlank(cells) && records.push({ cells, line, isAfterGap }) === SAMPLED_RECORDS) break
  }
  return records
}

/** Returns the sheets that are not empty, each with its first rows. */
async function sampleSheets(book: Workbook) {
  const sheets = []
  for (const sheet of book.sheets) {
    const records = await sample(book.rows(sheet.part))
    if (records.length > 0) sheets.push({ ...sheet, records })
  }
  return sheets
}

async function listSheets(file: DataFile): Promise<string[]> {
  using book = await openWorkbook(file)
  return (await sampleSheets(book)).map(({ name }) => name)
}

/** Chooses the sheet that the user named, or else the only sheet, or else the only one with known column names. */
async function chooseSheet(
  book: Workbook,
  { name }: DataFile,
  hints: HeaderHints,
  { sheet: wanted, onNote }: ReadOptions,
) {
  const sheets = await sampleSheets(book)
  if (sheets.length === 0)
    throw new WhetstoneError('empty_file', `${name} is empty.`, 'Check that it was saved, or choose another file.')
  const isWanted = (sheet: { name: string }) => sheet.name.trim().toLowerCase() === String(wanted).trim().toLowerCase()
  const understood = sheets.length === 1 ? sheets : sheets.filter(({ records }) => findKnownHeader(records, hints) >= 0)
  const chosen =
    wanted === undefined
      ? understood.length === 1 && understood[0]
      : (sheets.find(isWanted) ?? sheets[Number(wanted) - 1])
  if (chosen) {
    const others = listNames(sheets.filter((sheet) => sheet !== chosen).map((sheet) => sheet.name))
    if (others) onNote?.(`The rows of ${name} come from its sheet ${quoted(chosen.name)}, and not from ${others}.`)
    if (book.hiddenSheets.length > 0)
      onNote?.(`The hidden sheets of ${name} are not read: ${listNames(book.hiddenSheets)}.`)
    return chosen
  }
  const fault =
    wanted === undefined
      ? `It is not clear which sheet of ${name} to read`
      : `${name} has no rows in a sheet ${quoted(String(wanted))}`
  const names = listNames(sheets.map((sheet) => sheet.name))
  throw new WhetstoneError(
    'bad_data',
    `${fault}. Its sheets are ${names}.`,
    'Choose one with `--sheet NAME`, or `sheet` in a recipe.',
  )
}

export const reader: BinaryReader = {
  signature: 'PK\x03\x04',
  listSheets,

  async *read(file, hints, options) {
    using book = await openWorkbook(file, options.signal)
    const { part } = await chooseSheet(book, file, hints, options)
    const merged = await book.mergedRanges(part)
    const records = await sample(fillMerged(book.rows(part), merged))
    const { columns, isRow } = openTable(file.name, records, hints, options)
    const { verbatim } = options
    let next = 1
    for await (const { cells, faults, stored, line } of fillMerged(book.rows(part, options.onBytes), merged)) {
      if (!isRow(line) || (isBlank(cells) && faults.size === 0)) continue
      checkColumns(file.name, cells.length)
      // A sheet leaves out its blank rows, so they are found from the gaps in the numbers.
      for (; verbatim && next < Math.min(line, MAX_SHEET_ROWS); next++)
        if (isRow(next)) yield { cells: cellsUnder([], columns), line: next }
      next = line + 1
      const parse = () =>
        (verbatim ? cellsUnder : namedCells)(cells, withUnnamed(columns, cells)).map((cell, at) => ({
          ...cell,
          ...(faults.has(at) && { fault: faults.get(at)! }),
          ...(verbatim && stored.has(at) && { stored: stored.get(at)! }),
        }))
      yield parsedRow(parse, cells.join('\t'), line)
    }
  },
}
