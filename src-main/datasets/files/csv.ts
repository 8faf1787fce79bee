import { finished } from 'node:stream/promises'
import { CsvError, type Options, Parser } from 'csv-parse'
import { WhetstoneError } from '../../contract/errors'
import { attempt, RowProblem } from '../../formats/row-problem'
import { limits } from '../limits'
import { type CsvLayout, findLayout, parserOptions } from './csv-layout'
import { type Cells, rowTooLong, type TextFile, type TextReader } from './format'
import { checkColumns, isBlank, namedCells } from './table'

interface CsvRecord {
  record: string[]
  raw: string
}

/**
 * Streams the records of a file. A Node stream would drop its buffered records on an error. This yields them first, so
 * that the error can name the right row.
 */
async function* records(file: TextFile, { separator, spaced }: CsvLayout): AsyncGenerator<CsvRecord> {
  const ready: CsvRecord[] = []
  const options: Options = {
    ...parserOptions(separator),
    ltrim: spaced,
    raw: true,
    on_record: (record) => void ready.push(record as unknown as CsvRecord),
  }
  const parser = new Parser(options)
  const outcome = finished(parser.resume()).catch((error: Error) => error)
  let sinceRecord = 0
  try {
    for await (const chunk of file.chunks()) {
      const error = await new Promise<Error | null | undefined>((resolve) => parser.write(chunk, resolve))
      // csv-parse's own limit counts only characters inside cells, so it would not stop a huge line of separators.
      sinceRecord = ready.length > 0 ? 0 : sinceRecord + chunk.length
      yield* ready.splice(0)
      if (error) throw error
      if (sinceRecord > limits.rowCharacters) throw new CsvError('CSV_MAX_RECORD_SIZE', 'The record is too long.')
    }
    parser.end()
    const error = await outcome
    yield* ready
    if (error) throw error
  } finally {
    parser.destroy()
  }
}

/**
 * Detects a cell that opens with a quotation mark and is not closed properly. The parser leaves the marks in such a
 * cell, and it may have swallowed the cells or rows after it. Tab-separated files are often written with no quoting at
 * all, so there a leading mark is accepted if the cell swallowed nothing.
 */
function hasStrayQuote(cell: string, raw: string, separator: string): boolean {
  if (!cell.startsWith('"') || raw.includes(`"${cell.replaceAll('"', '""')}"`)) return false
  return separator !== '\t' || /[\t\r\n]/.test(cell) || !raw.includes(cell)
}

function cellsOf({ record, raw }: CsvRecord, { columns, separator }: CsvLayout): Cells {
  if (record.some((cell) => hasStrayQuote(cell, raw, separator))) {
    const lines = raw.trim().split(/\r\n?|\n/).length
    const extent = lines > 1 ? `, so the row runs over ${lines} lines` : ''
    throw new RowProblem(`A quotation mark is not closed, or not doubled inside a quoted cell${extent}.`)
  }
  if (record.length < columns.length || !isBlank(record.slice(columns.length))) {
    const count = `${record.length} ${record.length === 1 ? 'cell' : 'cells'}`
    throw new RowProblem(
      `It has ${count} where the file has ${columns.length} columns. Text with a separator or a line break needs quotation marks.`,
    )
  }
  return namedCells(record, columns)
}

/** Cells separated by commas, semicolons, tabs or another mark. Every cell is text. */
export const reader: TextReader = {
  // Any text could be CSV, so it is the last resort.
  isFallback: true,
  claims: () => false,

  async *read(file, hints) {
    const layout = findLayout(file.head, hints)
    checkColumns(file.name, layout.columns.length)

    let seen = 0
    try {
      for await (const record of records(file, layout)) {
        if (isBlank(record.record) || ++seen <= layout.skipped) continue
        yield attempt(() => cellsOf(record, layout))
      }
    } catch (error) {
      if (!(error instanceof CsvError)) throw error
      const row = Math.max(1, seen - layout.skipped + 1)
      if (error.code === 'CSV_MAX_RECORD_SIZE') throw rowTooLong(file, row)
      throw new WhetstoneError(
        'bad_data',
        `Row ${row} of ${file.name} has a quotation mark that is not closed properly.`,
        'Close it, or double it if it is part of the text. If the file was cut off, export it again.',
      )
    }
  },
}
