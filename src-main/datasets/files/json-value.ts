import { isObject, type Json, parseJson } from '../../formats/json'
import { attempt, RowProblem } from '../../formats/row-problem'
import { limits } from '../limits'
import type { Cells } from './format'

/**
 * Down to this depth (a row, its list of messages, a message), a number such as 3.50 is read as text so that it keeps
 * its digits. Anything deeper belongs to a tool, where a number must stay a number.
 */
export const NUMBER_AS_TEXT_DEPTH = 3

/** Matches a Markdown code fence or a comment line, which JSON often has when copied from a chat or from code. */
export const COMMENT_LINE = /^(```|\/\/|#)/
export const withoutLeadingComments = (head: string) => head.replace(/^(\s*(```|\/\/|#)[^\r\n]*[\r\n]){1,50}/, '')

export function parseRow(text: string): Json {
  return parseJson(text, 'It', NUMBER_AS_TEXT_DEPTH)
}

/** Marks the cells of the row `text` that are numbers, and were read as text only to keep their digits. */
export function withStoredNumbers(cells: Cells, text: string): Cells {
  if (!cells.some(({ value }) => typeof value === 'string' && /^-?\d[\d.eE+-]*$/.test(value))) return cells
  const plain = attempt(() => cellsOf(parseJson(text, 'It')))
  if (plain instanceof RowProblem) return cells
  return cells.map((cell, at) => {
    const { value } = plain[at]!
    return typeof value === 'number' && typeof cell.value === 'string' ? { ...cell, stored: { value } } : cell
  })
}

/** Converts a JSON row to cells. A list of objects is taken as messages, and any other list as numbered columns. */
export function cellsOf(row: Json): Cells {
  if (typeof row !== 'object' || row === null) throw new RowProblem('It is a single value, not an object with fields.')
  if (Array.isArray(row) && row.some(isObject)) return [{ column: 'messages', value: row }]
  const cells = Array.isArray(row)
    ? row.map((value, index) => ({ column: String(index + 1), value }))
    : Object.entries(row).map(([column, value]) => ({ column, value }))
  if (cells.length === 0) throw new RowProblem('It has no fields.')
  if (cells.length > limits.columns) throw new RowProblem(`It has more than ${limits.columns} fields.`)
  return cells
}
