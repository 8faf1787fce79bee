/** Finds a table's header among its first records, from the shape of the table and from any known column names. */
import { WhetstoneError } from '../../contract/errors'
import { isPictureName } from '../../contract/picture'
import type { HeaderHints } from './format'
import { commonest, type TableRecord, withoutBlankEnd } from './table'

export interface Header {
  /** The line on which the header starts, or 0 if the table has none. */
  line: number
  /** The records above the table, which are not read. */
  titles: TableRecord[]
  /** Without a header, each column is named by its number. */
  columns: string[]
}

export const SAMPLED_RECORDS = 50
const MAX_TITLE_RECORDS = 10

const nameIn = (cell: string) => cell.trim().replace(/^"(.*)"$/, '$1')
const countFilled = (cells: string[]) => cells.filter((cell) => cell.trim() !== '').length
const shareOf = (cells: string[], test: (cell: string) => boolean) => cells.filter(test).length / cells.length

/** A number, an amount, a date or a time. */
const isValue = (cell: string) => /^[-+−(]?[$€£¥]?\d[\d\s.,:/TZ+-]*([%€)]|[AP]M)?$/.test(cell)
const isDate = (cell: string) => /^\d{1,4}([-/.])\d\d?\1\d/.test(cell)
const isQuestion = (cell: string) => /[?？؟]$/.test(cell)
const isPunctuated = (cell: string) => /[.?!。？！؟]['"’”]?$/.test(cell)
const isSentence = (cell: string) => cell.length < 1000 && /( [^ ]*){2}[.?!]$|[。？！]$/.test(cell)
const isStatement = (cell: string) => cell.split(' ', 6).length > 5 && /[.!]['"’”]?$/.test(cell)
const isLong = (cell: string) => cell.split(' ', 8).length > 7
/** Whether two cells start with the same two words, as the rows that come from one template do. */
const opensAlike = (cell: string, other: string) => other.startsWith(/^\S+ \S+ /.exec(cell)?.[0] ?? '\0')

export function countExpected(cells: string[], hints: HeaderHints): number {
  return cells.filter((cell) => hints.isExpected(nameIn(cell))).length
}

export function looksLikeNames(cells: string[]): boolean {
  return cells.every((cell) => cell.length <= 30 && /^(\p{L}[\p{L}\p{N}_-]*( [\p{L}\p{N}]+){0,2})?$/u.test(cell.trim()))
}

/** Positive if a cell stands out from the `column` below it, as a name does, and negative if it is like the rest. */
function contrastOf(cell: string, column: string[]): number {
  if (cell === '' || column.length === 0) return 0
  if (isValue(cell)) return -2
  if (shareOf(column, isPictureName) >= 0.8) return isPictureName(cell) ? -10 : 10
  // A form's export has a column of dates, which outweighs the sentences that name its other columns.
  if (!isDate(cell) && column.every(isDate)) return 10
  if (shareOf(column, isValue) >= 0.8) return 2
  if (cell.length > 100 || isStatement(cell) || column.includes(cell)) return -2
  if (column.length > 1 && shareOf(column, (other) => opensAlike(cell, other)) >= 0.8) return -3
  if (shareOf(column, isPunctuated) >= 0.8) return isPunctuated(cell) ? -1 : Number(column.length > 1)
  if (column.length > 2 && column.every(({ length }) => length > 2 * cell.length)) return 1
  return isLong(cell) && !isQuestion(cell) ? -1 : 0
}

/** Positive if the first row has the shape of a header above the others, and negative if it has the shape of a row. */
export function headerScore([first = [], ...later]: string[][]): number {
  const cells = first.map((cell) => cell.trim())
  // Files that were joined repeat their header, which says nothing about the columns.
  const body = later.filter((row) => row.some((cell, at) => cell !== first[at]))
  const columns = cells.map((_, at) => body.map((row) => row[at]?.trim() ?? '').filter((cell) => cell !== ''))
  // A form's export names its columns with questions, and has answers below them.
  const asked = columns.filter((_, at) => isQuestion(cells[at]!))
  const isForm = asked.length > 1 && asked.some((column) => shareOf(column, isQuestion) < 0.5)
  return cells.reduce((sum, cell, at) => sum + contrastOf(cell, columns[at]!), isForm ? asked.length + 1 : 0)
}

function startsWithHeader(rows: string[][], hints: HeaderHints): boolean {
  const [first = [], ...later] = rows
  if (first.some((cell) => isPictureName(cell.trim()))) return false
  // A single letter such as "A" or "Q" is just as likely to be the answer to a multiple-choice question.
  if (first.some((cell) => cell.trim().length > 1 && hints.isExpected(nameIn(cell)))) return true
  const score = headerScore(rows)
  if (score !== 0) return score > 0
  if (first.some((cell) => cell.length > 100 || isValue(cell.trim()) || isStatement(cell.trim()))) return false
  if (first.length === 2 && first.some((cell) => isSentence(cell.trim()))) return false
  // In doubt, the row is taken as a header. The user is then asked which column is which, and sees its cells as names.
  if (!hints.byNumber) return true
  return looksLikeNames(first) && later.filter(looksLikeNames).length < later.length / 2
}

/**
 * Counts the records above the table. A title has one cell where the table has several. A title of more cells is
 * narrower than the table, or has a blank line after it, or has a value such as a date. The first rows of a table may be
 * like that too, so such a title counts only above a record that has the shape of a header.
 */
export function countTitles(records: TableRecord[], hints: HeaderHints): number {
  const rows = records.map(({ cells }) => cells)
  const width = commonest(rows.map(countFilled))
  if (width < 2) return 0
  const single = rows.findIndex((cells) => countFilled(cells) > 1)
  if (single > MAX_TITLE_RECORDS) return 0
  // A header may itself have one name: that of the only column, or of the column beside pandas's unnamed index.
  const [last = [], next = []] = single > 0 ? rows.slice(single - 1) : []
  const isBesideIndex = last.length === 2 && last[0] === '' && /^\d+$/.test(next[0] ?? '')
  const hasNamesBelow = looksLikeNames(next) || headerScore(rows.slice(single)) > 0
  if (isBesideIndex) return single - 1
  if (countExpected(rows[0]!, hints) > 0 && !hasNamesBelow) return 0

  const isOutside = ({ cells }: TableRecord, below: TableRecord) =>
    countFilled(cells) < countFilled(below.cells) ||
    cells.some((cell) => isValue(cell.trim())) ||
    (/^[^:]*:\s*$/.test(cells[0]!) && !cells.at(-1)!.trim().endsWith(':'))
  const header = records.slice(0, MAX_TITLE_RECORDS + 1).findIndex((record, index) => {
    if (index <= single || countFilled(record.cells) < width) return false
    // A header may leave a column unnamed, as pandas does for its index. The row below it then has a value.
    if (record.cells.some((cell) => isValue(cell.trim()) || isStatement(cell.trim()))) return false
    const above = records.slice(0, index)
    const isApart = record.isAfterGap && !records[index + 1]?.isAfterGap
    return (isApart || above.every((title) => isOutside(title, record))) && headerScore(rows.slice(index)) > 0
  })
  return Math.max(header, single)
}

/** Returns the index of the first record with at least two known column names, or -1. */
export function findKnownHeader(records: TableRecord[], hints: HeaderHints): number {
  const within = hints.byNumber ? countTitles(records, hints) : MAX_TITLE_RECORDS
  const first = records.slice(0, within + 1).findIndex(({ cells }) => countExpected(cells, hints) >= 2)
  // A row that groups the columns, or a title, may have known names too. The fuller row below it is then the header.
  const [above, below] = first < 0 ? [] : records.slice(first, first + 2).map(({ cells }) => cells)
  const isBelow = above && below && countExpected(below, hints) >= 2 && countFilled(below) > countFilled(above)
  if (isBelow) return first + 1
  const isNarrow = above && above.length < commonest(records.map(({ cells }) => cells.length))
  return isNarrow && countTitles(records, hints) > first ? -1 : first
}

function headerAt(records: TableRecord[], index: number): Header {
  const { line, cells } = records[index]!
  const columns = withoutBlankEnd(cells).map((name, at) => nameIn(name) || String(at + 1))
  return { line, titles: records.slice(0, index), columns }
}

function noHeader(records: TableRecord[], titles: number): Header {
  const widths = records.slice(titles).map(({ cells }) => cells.length)
  // A separator at the end of every row does not start a column.
  const used = Math.max(0, ...records.slice(titles).map(({ cells }) => withoutBlankEnd(cells).length))
  const length = Math.min(used, Math.max(widths[0] ?? 0, commonest(widths)))
  const columns = Array.from({ length }, (_, at) => String(at + 1))
  return { line: 0, titles: records.slice(0, titles), columns }
}

/** Finds the header among `records`, which are the first records of the file `name` that are not blank. */
export function findHeader(name: string, records: TableRecord[], hints: HeaderHints): Header {
  const { headerRow } = hints
  if (headerRow === 0 || records.length === 0) return noHeader(records, 0)
  if (headerRow !== undefined) {
    const chosen = records.findIndex(({ line }) => line === headerRow)
    if (chosen >= 0) return headerAt(records, chosen)
    const lines = records.slice(0, 5).map(({ line }) => line)
    throw new WhetstoneError(
      'bad_data',
      `Row ${headerRow} of ${name} cannot be its header: it is blank, inside another row, or not among the first ${SAMPLED_RECORDS} rows.`,
      `Choose the row that holds the column names, or 0 for none. The first rows with text are ${lines.join(', ')}.`,
    )
  }
  const known = findKnownHeader(records, hints)
  if (known >= 0) return headerAt(records, known)
  const titles = countTitles(records, hints)
  const rows = records.slice(titles).map(({ cells }) => cells)
  const hasHeader = (titles > 0 && looksLikeNames(rows[0]!)) || startsWithHeader(rows, hints)
  return hasHeader ? headerAt(records, titles) : noHeader(records, titles)
}
