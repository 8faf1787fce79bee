/** Settles where the rows of a CSV file or a sheet begin, and tells the user what is skipped above them. */
import { quoted } from '../../formats/row-problem'
import type { HeaderHints, ReadOptions } from './format'
import { countExpected, findHeader } from './header'
import { checkColumns, type TableRecord } from './table'

/** How much of a table is offered for choosing its header. */
const offered = { rows: 15, cells: 50, characters: 200 }

const textOf = (cells: string[]) => quoted(cells.filter((cell) => cell.trim() !== '').join(', '))

/**
 * Returns the names of a table's columns, its `width` with any unnamed columns at its end, and a test of whether a line
 * lies below its title and its header.
 */
export function openTable(
  name: string,
  records: TableRecord[],
  hints: HeaderHints,
  { onNote, onFirstRows, onHeader }: ReadOptions,
): { columns: string[]; width: number; isRow: (line: number) => boolean } {
  onFirstRows?.(
    records.slice(0, offered.rows).map(({ line, cells }) => ({
      line,
      cells: cells.slice(0, offered.cells).map((cell) => cell.slice(0, offered.characters)),
    })),
  )
  const { line: header, titles, columns } = findHeader(name, records, hints)
  checkColumns(name, columns.length)
  const written = records.find(({ line }) => line === header)?.cells ?? []
  onHeader?.(header, written)

  if (titles.length > 0) {
    const listed = titles.map(({ line, cells }) => `row ${line}, ${textOf(cells)}`).join('; ')
    onNote?.(`What stands above the table in ${name} is not read: ${listed}.`)
  }
  // A user who maps columns by number has not said whether the first row names them.
  const isGuess = hints.byNumber && hints.headerRow === undefined && countExpected(columns, hints) === 0
  if (isGuess && header > 0) onNote?.(`Row ${header} of ${name} is taken as its header: ${textOf(columns)}.`)
  if (isGuess && header === 0) onNote?.(`${name} seems to have no header, so its first row is read as an example.`)

  const start = header > 0 ? header + 1 : titles.length > 0 ? titles.at(-1)!.line + 1 : (records[0]?.line ?? 1)
  return { columns, width: Math.max(columns.length, written.length), isRow: (line) => line >= start }
}
