import { limits } from '../limits'
import { RowProblem } from '../row-problem'
import { type Cells, isObject, type Json } from './format'

/** A row, its list of messages, and a message. Anything deeper is a tool's, where a number must stay a number. */
const deepestText = 3

/** The position of the quotation mark that ends the string whose content starts at `from`. */
function endOfString(text: string, from: number): number {
  for (let at = text.indexOf('"', from); at >= 0; at = text.indexOf('"', at + 1)) {
    let backslashes = 0
    while (text[at - backslashes - 1] === '\\') backslashes++
    if (backslashes % 2 === 0) return at
  }
  return text.length
}

/** Checks the nesting, and rewrites what `JSON.parse` would refuse or round. */
function prepare(text: string, textDepth: number): string {
  const marks = /["[\]{}]|,(?=\s{0,200}[\]}])|NaN|-?\d[\d.eE+-]*/g
  let prepared = ''
  let copied = 0
  let depth = 0
  for (let match = marks.exec(text); match; match = marks.exec(text)) {
    const [mark] = match
    if (mark === '"') marks.lastIndex = endOfString(text, marks.lastIndex) + 1
    else if (mark === ']' || mark === '}') depth--
    else if (mark === '[' || mark === '{') {
      if (++depth > limits.nesting) throw new RowProblem(`It is nested more than ${limits.nesting} levels deep.`)
    } else if (mark === ',' || mark === 'NaN' || (depth <= textDepth && String(Number(mark)) !== mark)) {
      prepared += text.slice(copied, match.index) + (mark === ',' ? '' : mark === 'NaN' ? 'null' : `"${mark}"`)
      copied = marks.lastIndex
    }
  }
  return prepared + text.slice(copied)
}

/**
 * Python writes a blank cell as `NaN`, which becomes null. Down to `textDepth`, a number that would not print as it was
 * written, such as 3.50 or an id of 20 digits, becomes that text.
 */
export function parseJson(text: string, subject: string, textDepth = 0): Json {
  const prepared = prepare(text, textDepth)
  try {
    return JSON.parse(prepared) as Json
  } catch {
    throw new RowProblem(`${subject} is not valid JSON.`)
  }
}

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
