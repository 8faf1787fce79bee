/** What CSV files and spreadsheets share: finding the header among the first rows, and naming each row's cells. */
import { WhetstoneError } from '../../contract/errors'
import { RowProblem } from '../../formats/row-problem'
import { limits } from '../limits'
import type { Cells, HeaderHints } from './format'

export interface Header {
  /** How many records come before the first row: any title, and the header. Blank ones are not counted. */
  skipped: number
  /** Without a header, each column is named by its number. */
  columns: string[]
}

export const SAMPLED_RECORDS = 50
const MAX_TITLE_RECORDS = 10

export function isBlank(cells: string[]): boolean {
  return cells.every((cell) => cell.trim() === '')
}

export function withoutBlankEnd(cells: string[]): string[] {
  return cells.slice(0, cells.findLastIndex((cell) => cell.trim() !== '') + 1)
}

function nameIn(cell: string): string {
  return cell.trim().replace(/^"(.*)"$/, '$1')
}

export function countExpected(cells: string[], hints: HeaderHints): number {
  return cells.filter((cell) => hints.isExpected(nameIn(cell))).length
}

export function looksLikeNames(cells: string[]): boolean {
  return cells.every((cell) => cell.length <= 30 && /^(\p{L}[\p{L}\p{N}_-]*( [\p{L}\p{N}]+){0,2})?$/u.test(cell.trim()))
}

function startsWithHeader([first = [], ...later]: string[][], hints: HeaderHints): boolean {
  // A single letter such as "A" or "Q" is just as likely to be the answer to a multiple-choice question.
  if (first.some((cell) => cell.trim().length > 1 && hints.isExpected(nameIn(cell)))) return true
  if (first.some((cell) => cell.length > 100 || /^-?\d[\d.,]*$/.test(cell))) return false
  // Two cells with a sentence in one are a row of data. A form's export has sentences as column names too, but it has
  // more columns.
  if (first.length === 2 && first.some((cell) => /( .*){2}[.?!]$|[。？！]$/.test(cell.trim()))) return false
  if (!hints.byNumber) return true
  return looksLikeNames(first) && later.filter(looksLikeNames).length < later.length / 2
}

function headerAt(records: string[][], index: number): Header {
  return {
    skipped: index + 1,
    columns: withoutBlankEnd(records[index]!).map((name, at) => nameIn(name) || String(at + 1)),
  }
}

/** Counts the title rows: rows with a single cell each, above a row of several column names. */
export function countTitles(records: string[][]): number {
  const first = records.findIndex((cells) => cells.filter((cell) => cell.trim() !== '').length > 1)
  return first > 0 && first <= MAX_TITLE_RECORDS && looksLikeNames(records[first]!) ? first : 0
}

/** Returns the index of the first record with at least two known column names, or -1. */
export function findKnownHeader(records: string[][], hints: HeaderHints): number {
  const within = hints.byNumber ? countTitles(records) : MAX_TITLE_RECORDS
  return records.slice(0, within + 1).findIndex((cells) => countExpected(cells, hints) >= 2)
}

/** Finds the header among `records`, which are the first rows of the file that are not blank. */
export function findHeader(records: string[][], hints: HeaderHints, width = records[0]?.length ?? 0): Header {
  const [known, titles] = [findKnownHeader(records, hints), countTitles(records)]
  if (known >= 0) return headerAt(records, known)
  if (titles > 0 || (records.length > 0 && startsWithHeader(records, hints))) return headerAt(records, titles)
  return { skipped: 0, columns: Array.from({ length: width }, (_, index) => String(index + 1)) }
}

export function checkColumns(name: string, count: number): void {
  if (count <= limits.columns) return
  const message = `${name} has more than the limit of ${limits.columns} columns.`
  throw new WhetstoneError('limit_exceeded', message, 'Keep only the columns with the prompts and the answers.')
}

export class RepeatedHeader extends RowProblem {}

export function namedCells(record: string[], columns: string[]): Cells {
  if (columns.every((column, index) => record[index]?.trim() === column))
    throw new RepeatedHeader('It repeats the header.')
  // Line breaks inside a cell depend on the system that saved the file, so they are normalised.
  return columns.map((column, index) => ({ column, value: (record[index] ?? '').replace(/\r\n?/g, '\n') }))
}
