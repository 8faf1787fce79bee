/** What CSV files and spreadsheets share: records of text cells, which a header turns into named cells. */
import { WhetstoneError } from '../../contract/errors'
import { RowProblem } from '../../formats/row-problem'
import { limits } from '../limits'
import type { Cells } from './format'

/** One of the first rows of a table that are not blank. It may turn out to be a title or the header. */
export interface TableRecord {
  cells: string[]
  /** The number that an editor or a spreadsheet shows beside its start. */
  line: number
  /** True if the row above it is blank. */
  isAfterGap: boolean
}

export function isBlank(cells: string[]): boolean {
  return cells.every((cell) => cell.trim() === '')
}

export function withoutBlankEnd(cells: string[]): string[] {
  return cells.slice(0, cells.findLastIndex((cell) => cell.trim() !== '') + 1)
}

/** Returns the most frequent of the counts, and the largest of several such. */
export function commonest(counts: number[]): number {
  const frequency = (count: number) => counts.filter((other) => other === count).length
  return counts.toSorted((one, other) => frequency(other) - frequency(one) || other - one)[0] ?? 0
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
  return cellsUnder(record, columns)
}

/** Adds a number for each cell to the right of the header, which is in a column that has no name. */
export function withUnnamed(columns: string[], record: string[]): string[] {
  return [...columns, ...Array.from(withoutBlankEnd(record).keys(), (at) => String(at + 1)).slice(columns.length)]
}

export function cellsUnder(record: string[], columns: string[]): Cells {
  // Line breaks inside a cell depend on the system that saved the file, so they are normalised.
  return columns.map((column, index) => ({ column, value: (record[index] ?? '').replace(/\r\n?/g, '\n') }))
}
