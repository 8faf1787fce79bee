/** Splits CSV text into records, each with its line number and its text, and recovers from a stray quotation mark. */
import { CsvError, parse } from 'csv-parse/sync'
import { limits } from '../limits'
import { rowTooLong, type TextFile } from './format'

export interface Dialect {
  separator: string
  /** True when a space follows each separator, as in `prompt, answer`. */
  spaced: boolean
}

export interface CsvRecord {
  cells: string[]
  line: number
  /** The number of lines that it takes up. */
  lines: number
  /** The record as it is written, without its last line end. */
  text: string
  /** What is wrong with its quotation marks, if anything. */
  fault?: string
}

/** Records are parsed in batches, so that little work is lost when a stray quotation mark makes the parser restart. */
const BATCH = { first: 8, most: 4096 }
const count = (text: string, mark: string) => text.split(mark).length - 1

/**
 * Detects a cell that opens with a quotation mark and is not closed properly. The parser leaves the marks in such a
 * cell, and it may have swallowed the cells or rows after it. Tab-separated files are often written with no quoting at
 * all, so there a leading mark is accepted if the cell swallowed nothing.
 */
function hasStrayQuote(cell: string, text: string, separator: string): boolean {
  if (!cell.startsWith('"') || text.includes(`"${cell.replaceAll('"', '""')}"`)) return false
  return separator !== '\t' || /[\t\n]/.test(cell) || !text.includes(cell)
}

/**
 * Whether a record with a stray quotation mark has swallowed later rows: one mark has no partner, or a later line opens a
 * cell of its own. Otherwise it is one row, with marks inside a cell that were not doubled.
 */
function swallowsRows(text: string, separator: string): boolean {
  const later = text.slice(text.indexOf('\n'))
  return count(text, '"') % 2 === 1 || later.includes('\n"') || later.includes(`${separator}"`)
}

/** Parses up to `most` records. It leaves out a last one whose quoted cell is still open when the text ends. */
function parseBatch(bytes: Buffer, { separator, spaced }: Dialect, most: number) {
  const batch: { cells: string[]; lines: number; end: number }[] = []
  try {
    parse(bytes, {
      delimiter: separator,
      record_delimiter: '\n',
      ltrim: spaced,
      // Rows are validated one at a time afterwards, so that one bad row does not stop the parser.
      relax_column_count: true,
      relax_quotes: true,
      to: most,
      on_record(cells, { bytes: end }) {
        batch.push({ cells, end, lines: cells.reduce((lines, cell) => lines + count(cell, '\n'), 1) })
        return undefined
      },
    })
  } catch (error) {
    if (!(error instanceof CsvError)) throw error
  }
  return batch
}

/**
 * Yields the records of `text`, which holds whole lines and starts on `line`. A quotation mark that is never closed costs
 * only the line that its record starts on. Unless the text `isWhole`, a record that is open at its end may be closed by
 * the text to come, so it is returned unread.
 */
export function* splitRecords(
  text: string,
  line: number,
  dialect: Dialect,
  isWhole: boolean,
): Generator<CsvRecord, string> {
  let rest = Buffer.from(text)
  let most = BATCH.first
  while (rest.length > 0) {
    const batch = parseBatch(rest, dialect, most)
    if (batch.length === 0 && !isWhole) break
    let [start, isUnclosed] = [0, batch.length === 0]
    for (const { cells, lines, end } of batch) {
      const text = rest.toString('utf8', start, end - 1)
      const isStray = cells.some((cell) => hasStrayQuote(cell, text, dialect.separator))
      isUnclosed = isStray && lines > 1 && swallowsRows(text, dialect.separator)
      if (isUnclosed) break
      const extent = lines > 1 ? `, so the row runs over ${lines} lines` : ''
      const fault = isStray
        ? `A quotation mark is not closed, or not doubled inside a quoted cell${extent}.`
        : undefined
      yield { cells, line, lines, text, fault }
      line += lines
      start = end
    }
    if (isUnclosed) {
      const end = rest.indexOf('\n', start)
      const text = rest.toString('utf8', start, end)
      const fault = 'A quotation mark is not closed. Close it, or double it if it is part of the text.'
      yield { cells: text.split(dialect.separator), line: line++, lines: 1, text, fault }
      start = end + 1
    }
    rest = rest.subarray(start)
    most = isUnclosed ? 1 : Math.min(4 * most, BATCH.most)
  }
  return rest.toString()
}

export async function* readRecords(file: TextFile, dialect: Dialect): AsyncGenerator<CsvRecord> {
  let [pending, line, unread] = ['', 1, 0]
  for await (const chunk of file.chunks()) {
    pending += chunk
    const isTooLong = pending.length > limits.rowCharacters
    // A record that spans many chunks is tried again only when its text has doubled.
    if (pending.length < 2 * unread && !isTooLong) continue
    const end = pending.lastIndexOf('\n') + 1
    const lines = pending.slice(0, end)
    const open = yield* splitRecords(lines, line, dialect, false)
    line += count(lines, '\n') - count(open, '\n')
    pending = open + pending.slice(end)
    if (pending.length > limits.rowCharacters) {
      // No row may be this long, so a quotation mark that is still open will never be closed.
      yield* splitRecords(open, line, dialect, true)
      line += count(open, '\n')
      pending = pending.slice(open.length)
      if (pending.length > limits.rowCharacters) throw rowTooLong(file, line)
    }
    unread = pending.length
  }
  yield* splitRecords(`${pending}\n`, line, dialect, true)
}
