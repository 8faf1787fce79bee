/** Works out a CSV file's separator and header from its first lines. */
import type { Options } from 'csv-parse'
import { parse } from 'csv-parse/sync'
import type { HeaderHints } from './format'

export interface CsvLayout {
  separator: string
  /** True when a space follows each separator, as in `prompt, answer`. */
  spaced: boolean
  /** How many records come before the first row: any title, and the header. */
  skipped: number
  /** Without a header, each column is named by its number. */
  columns: string[]
}

/** When several fit equally, the first wins: it is the least likely to be part of a sentence. */
const separators = ['\t', ';', '|', ',']
const sampledRecords = 50
const mostTitleRecords = 10

export function parserOptions(separator: string): Options {
  return {
    delimiter: separator,
    record_delimiter: ['\r\n', '\n', '\r'],
    // Rows are judged one by one afterwards, so that a bad one does not end the file.
    relax_column_count: true,
    relax_quotes: true,
  }
}

export function isBlank(cells: string[]): boolean {
  return cells.every((cell) => cell.trim() === '')
}

function withoutBlankEnd(cells: string[]): string[] {
  return cells.slice(0, cells.findLastIndex((cell) => cell.trim() !== '') + 1)
}

function sample(head: string, separator: string): string[][] {
  // The head may end inside a quoted cell.
  const options = { ...parserOptions(separator), skip_records_with_error: true, skip_empty_lines: true }
  return parse(head, { ...options, to: sampledRecords * 4 })
    .filter((cells) => !isBlank(cells))
    .slice(0, sampledRecords)
}

function nameIn(cell: string): string {
  return cell.trim().replace(/^"(.*)"$/, '$1')
}

function countExpected(cells: string[], hints: HeaderHints): number {
  return cells.filter((cell) => hints.isExpected(nameIn(cell))).length
}

/** The share of records that are as wide as the first. */
function regularity(records: string[][]): number {
  const width = records[0]?.length ?? 0
  return width < 2 ? 0 : records.filter((cells) => cells.length === width).length / records.length
}

function looksLikeNames(cells: string[]): boolean {
  return cells.every((cell) => cell.length <= 30 && /^(\p{L}[\p{L}\p{N}_-]*( [\p{L}\p{N}]+){0,2})?$/u.test(cell.trim()))
}

function startsWithHeader([first = [], ...later]: string[][], hints: HeaderHints): boolean {
  // One letter alone is as likely to be the answer to a question of choice.
  if (first.some((cell) => cell.trim().length > 1 && hints.isExpected(nameIn(cell)))) return true
  if (first.some((cell) => cell.length > 100 || /^-?\d[\d.,]*$/.test(cell))) return false
  if (!hints.byNumber) return true
  return looksLikeNames(first) && later.filter(looksLikeNames).length < later.length / 2
}

function layoutOf(separator: string, header: string[], skipped: number): CsvLayout {
  const names = withoutBlankEnd(header)
  const spaced = separator !== '\t' && names.length > 1 && names.slice(1).every((name) => name.startsWith(' '))
  return { separator, spaced, skipped, columns: names.map((name, index) => nameIn(name) || String(index + 1)) }
}

/** Whether the file opens with a header: two names that are understood, among cells that could all be names. */
export function hasHeader(head: string, hints: HeaderHints): boolean {
  const { columns } = findLayout(head, hints)
  return countExpected(columns, hints) >= 2 && looksLikeNames(columns.filter((name) => !/^\d+$/.test(name)))
}

export function findLayout(head: string, hints: HeaderHints): CsvLayout {
  // Excel reads and writes this line.
  const declared = /^"?sep=(.)"?[\r\n]/i.exec(head)?.[1]
  const samples = (declared ? [declared] : separators).map((separator) => ({
    separator,
    records: sample(head, separator).slice(declared ? 1 : 0),
  }))
  const preamble = declared ? 1 : 0

  for (let index = 0; index <= (hints.byNumber ? 0 : mostTitleRecords); index++) {
    for (const { separator, records } of samples) {
      const header = records[index] ?? []
      if (countExpected(header, hints) >= 2) return layoutOf(separator, header, preamble + index + 1)
    }
  }

  const best = samples.reduce((best, other) => (regularity(other.records) > regularity(best.records) ? other : best))
  const first = best.records[0] ?? []
  if (startsWithHeader(best.records, hints)) return layoutOf(best.separator, first, preamble + 1)
  const columns = first.map((_, index) => String(index + 1))
  return { separator: best.separator, spaced: false, skipped: preamble, columns }
}
