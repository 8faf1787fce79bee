/** Reads one sheet of an XLSX workbook, with each cell as the text that a spreadsheet shows. */
import { WhetstoneError } from '../../contract/errors'
import { attempt, quoted } from '../../formats/row-problem'
import type { BinaryReader, DataFile, HeaderHints, ReadOptions } from './format'
import { checkColumns, findHeader, findKnownHeader, isBlank, namedCells, SAMPLED_RECORDS } from './table'
import type { Workbook } from './workbook'

const openWorkbook = async (file: DataFile, signal?: AbortSignal) =>
  (await import('./workbook')).Workbook.open(file, signal)

/** Returns the sheets that are not empty, each with its first rows. */
async function sampleSheets(book: Workbook) {
  const sheets = []
  for (const sheet of book.sheets) {
    const records: string[][] = []
    for await (const { cells } of book.rows(sheet.part))
      if (!isBlank(cells) && records.push(cells) === SAMPLED_RECORDS) break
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
  if (chosen && wanted === undefined && sheets.length > 1)
    onNote?.(`Of the ${sheets.length} sheets of ${name}, only ${quoted(chosen.name)} is read.`)
  if (chosen) return chosen
  const fault =
    wanted === undefined
      ? `It is not clear which sheet of ${name} to read`
      : `${name} has no rows in a sheet ${quoted(String(wanted))}`
  const names = sheets
    .slice(0, 20)
    .map((sheet) => quoted(sheet.name))
    .join(', ')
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
    const { part, records } = await chooseSheet(book, file, hints, options)
    const { skipped, columns } = findHeader(records, hints, Math.max(...records.map(({ length }) => length)))
    checkColumns(file.name, columns.length)
    let seen = 0
    for await (const { cells, faults } of book.rows(part, options.onBytes)) {
      if ((isBlank(cells) && (faults.size === 0 || seen < skipped)) || ++seen <= skipped) continue
      yield attempt(() =>
        namedCells(cells, columns).map((cell, column) =>
          faults.has(column) ? { ...cell, fault: faults.get(column)! } : cell,
        ),
      )
    }
  },
}
