import { quoted, RowProblem } from '../../formats/row-problem'
import { findLayout } from './csv-layout'
import { type CsvRecord, readRecords } from './csv-records'
import { type Cells, type FileRow, parsedRow, type TextReader } from './format'
import { openTable } from './open-table'
import { cellsUnder, isBlank, namedCells, withUnnamed } from './table'

/** A table copied from a chat ends with this line. Its opening line is skipped as a title. */
const CODE_FENCE = '```'

/** A row may end early. The cells that it lacks have a fault, which rejects the row only if one of them is needed. */
function cellsOf({ cells, fault }: CsvRecord, columns: string[], name = namedCells): Cells {
  if (fault) throw new RowProblem(fault)
  const counts = `It has ${cells.length} ${cells.length === 1 ? 'cell' : 'cells'} where the file has ${columns.length} columns`
  if (!isBlank(cells.slice(columns.length)))
    throw new RowProblem(`${counts}. Text with a separator or a line break needs quotation marks.`)
  return name(cells, columns).map((cell, at) =>
    at < cells.length ? cell : { ...cell, fault: `nothing, because the row ends before it. ${counts}` },
  )
}

/**
 * Yields every row of a table that is to be copied. An empty line is a row only in a table of one column, and blank rows
 * at the end are none, unless they are quoted. Cells that overflow a row are put back together in its last column.
 */
async function* verbatimRows(
  records: AsyncIterable<CsvRecord>,
  { columns, width, isRow }: ReturnType<typeof openTable>,
  separator: string,
): AsyncGenerator<FileRow> {
  const blanks = { line: 0, count: 0 }
  for await (const record of records) {
    const { cells, line, text } = record
    if (!isRow(line) || text === CODE_FENCE) continue
    if (isBlank(cells) && !text.includes('"')) {
      if ((cells.length > 1 || width === 1) && blanks.count++ === 0) blanks.line = line
      continue
    }
    for (; blanks.count > 0; blanks.count--) yield { cells: cellsUnder([], columns), line: blanks.line++ }
    const named = withUnnamed(columns, cells.slice(0, width))
    const row = parsedRow(() => cellsOf(record, named, cellsUnder), text, line)
    const last = named.length - 1
    if (row.cells instanceof RowProblem)
      row.salvaged = cellsUnder([...cells.slice(0, last), cells.slice(last).join(separator)], named)
    yield row
  }
}

/** Cells separated by commas, semicolons, tabs or another mark. Every cell is text. */
export const reader: TextReader = {
  // Any text could be CSV, so it is the last resort.
  isFallback: true,
  claims: () => false,

  async *read(file, hints, options) {
    const layout = findLayout(file, hints)
    const table = openTable(file.name, layout.records, hints, options)
    if (options.verbatim) {
      yield* verbatimRows(readRecords(file, layout), table, layout.separator)
      return
    }
    const { columns, isRow } = table
    let hasShortRows = false
    for await (const record of readRecords(file, layout)) {
      const { cells, line, text, fault } = record
      if (!isRow(line) || isBlank(cells) || text === CODE_FENCE) continue
      if (!fault && cells.length < columns.length && !hasShortRows) {
        hasShortRows = true
        options.onNote?.(
          `Some rows of ${file.name} end before its last column, ${quoted(columns.at(-1)!)}. The first is row ${line}. ` +
            'They are read if they have the cells that are needed.',
        )
      }
      yield parsedRow(() => cellsOf(record, columns), text, line)
    }
  },
}
