/** JSON from users' files and models' replies, which may be nested without bound or written by Python. */
import { RowProblem } from './row-problem'

export const MAX_JSON_NESTING = 64

export type Json = string | number | boolean | null | Json[] | JsonObject
export type JsonObject = { [key: string]: Json }

export function isObject(value: Json | undefined): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}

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
      if (++depth > MAX_JSON_NESTING) throw new RowProblem(`It is nested more than ${MAX_JSON_NESTING} levels deep.`)
    } else if (mark === ',' || mark === 'NaN' || (depth <= textDepth && String(Number(mark)) !== mark)) {
      prepared += text.slice(copied, match.index) + (mark === ',' ? '' : mark === 'NaN' ? 'null' : `"${mark}"`)
      copied = marks.lastIndex
    }
  }
  return prepared + text.slice(copied)
}

/**
 * Parses JSON, and accepts trailing commas and `NaN`, which Python writes for a blank cell and which becomes null. At a
 * nesting depth of up to `textDepth`, a number that would not print as it was written, such as 3.50 or an id of 20
 * digits, is kept as a string. `subject` names the text in the error.
 */
export function parseJson(text: string, subject: string, textDepth = 0): Json {
  const prepared = prepare(text, textDepth)
  try {
    return JSON.parse(prepared) as Json
  } catch {
    throw new RowProblem(`${subject} is not valid JSON.`)
  }
}
