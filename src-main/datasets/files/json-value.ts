import { isObject, type Json, parseJson } from '../../formats/json'
import { RowProblem } from '../../formats/row-problem'
import { limits } from '../limits'
import type { Cells } from './format'

/** A row, its list of messages, and a message. Anything deeper is a tool's, where a number must stay a number. */
const deepestText = 3

/** The fence and the comments that JSON has when it is copied from a chat or from code. */
export const ASIDE = /^(```|\/\/|#)/
export const withoutAsides = (head: string) => head.replace(/^(\s*(```|\/\/|#)[^\r\n]*[\r\n]){1,50}/, '')

export function parseRow(text: string): Json {
  return parseJson(text, 'It', deepestText)
}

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
