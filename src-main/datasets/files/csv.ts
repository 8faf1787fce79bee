import { quoted, RowProblem } from '../../formats/row-problem'
import { findLayout } from './csv-layout'
import { type CsvRecord, readRecords } from './csv-records'
import { type Cells, parsedRow, type TextReader } from './format'
import { openTable } from './open-table'
import { isBlank, namedCells } from './table'

/** A table copied from a chat ends with this line. Its opening line is skipped as a title. */
const CODE_FENCE = '```'

/** A row may end early. The cells that it lacks have a fault, which rejects the row only if one of them is needed. */
function cellsOf({ cells, fault }: CsvRecord, columns: string[]): Cells {
  if (fault) throw new RowProblem(fault)
  const counts = `It has ${cells.length} ${cells.length === 1 ? 'cell' : 'cells'} where the file has ${columns.length} columns`
  if (!isBlank(cells.slice(columns.length)))
    throw new RowProblem(`${counts}. Text with a separator or a line break needs quotation marks.`)
  return namedCells(cells, columns).map((cell, at) =>
    at < cells.length ? cell : { ...cell, fault: `nothing, because the row ends before it. ${counts}` },
  )
}

/** Cells separated by commas, semicolons, tabs or another mark. Every cell is text. */
export const reader: TextReader = {
  // Any text could be CSV, so it is the last resort.
  isFallback: true,
  claims: () => false,

  async *read(file, hints, options) {
    const layout = findLayout(file, hints)
    const { columns, isRow } = openTable(file.name, layout.records, hints, options)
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
