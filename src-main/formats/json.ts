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

/** For a field of a parsed row that holds an object or a list, its text, if parsing it lost anything. */
const writtenAs = new WeakMap<object, string>()

/**
 * Checks the nesting, and rewrites what `JSON.parse` would refuse or round. `altered` lists the nested fields of the
 * outermost object that would not print as they were written, as their quoted key and their text.
 */
function prepare(text: string, textDepth: number): { prepared: string; altered: [string, string][] } {
  const marks = /["[\]{}]|,(?=\s{0,200}[\]}])|NaN|-?\d[\d.eE+-]*/g
  const altered: [string, string][] = []
  const field = { keyFrom: 0, keyTo: 0, from: 0, isAltered: false }
  let prepared = ''
  let copied = 0
  let depth = 0
  for (let match = marks.exec(text); match; match = marks.exec(text)) {
    const [mark] = match
    if (mark === '"') {
      marks.lastIndex = endOfString(text, marks.lastIndex) + 1
      if (depth === 1) [field.keyFrom, field.keyTo] = [match.index, marks.lastIndex]
      // JavaScript moves keys that are whole numbers to the front of an object.
      else field.isAltered ||= /^"\d+"$/.test(text.slice(match.index, marks.lastIndex))
    } else if (mark === ']' || mark === '}') {
      if (--depth === 1 && field.isAltered)
        altered.push([text.slice(field.keyFrom, field.keyTo), text.slice(field.from, marks.lastIndex)])
    } else if (mark === '[' || mark === '{') {
      if (++depth > MAX_JSON_NESTING) throw new RowProblem(`It is nested more than ${MAX_JSON_NESTING} levels deep.`)
      if (depth === 2) [field.from, field.isAltered] = [match.index, false]
    } else if (mark === ',' || mark === 'NaN' || String(Number(mark)) !== mark) {
      field.isAltered = true
      if (mark !== ',' && mark !== 'NaN' && depth > textDepth) continue
      prepared += text.slice(copied, match.index) + (mark === ',' ? '' : mark === 'NaN' ? 'null' : `"${mark}"`)
      copied = marks.lastIndex
    }
  }
  return { prepared: prepared + text.slice(copied), altered }
}

/**
 * Parses JSON, and accepts trailing commas and `NaN`, which Python writes for a blank cell and which becomes null. At a
 * nesting depth of up to `textDepth`, a number that would not print as it was written, such as 3.50 or an id of 20
 * digits, is kept as a string. `subject` names the text in the error.
 */
export function parseJson(text: string, subject: string, textDepth = 0): Json {
  const { prepared, altered } = prepare(text, textDepth)
  let value: Json
  try {
    value = JSON.parse(prepared) as Json
  } catch {
    throw new RowProblem(`${subject} is not valid JSON.`)
  }
  if (!isObject(value)) return value
  for (const [key, written] of altered) {
    const field = value[JSON.parse(key) as string]
    if (typeof field === 'object' && field !== null) writtenAs.set(field, written)
  }
  return value
}

/**
 * Prints a value with no white space. A field of a row from `parseJson` keeps the order of its keys and the digits of
 * its numbers as they were written.
 */
export function compactJson(value: Json): string {
  const written = typeof value === 'object' && value !== null ? writtenAs.get(value) : undefined
  if (written === undefined) return JSON.stringify(value)
  let [printed, from] = ['', 0]
  const between = (to?: number) =>
    written
      .slice(from, to)
      .replace(/\s+/g, '')
      .replace(/,(?=[\]}])/g, '')
      .replaceAll('NaN', 'null')
  for (let start = written.indexOf('"'); start >= 0; start = written.indexOf('"', from)) {
    const end = endOfString(written, start + 1) + 1
    printed += between(start) + JSON.stringify(JSON.parse(written.slice(start, end)))
    from = end
  }
  return printed + between()
}

/** JSON with a space after each colon and comma, which is how models have mostly seen it. */
export function spacedJson(value: Json): string {
  if (Array.isArray(value)) return `[${value.map(spacedJson).join(', ')}]`
  if (!isObject(value)) return JSON.stringify(value)
  const fields = Object.entries(value).map(([key, item]) => `${JSON.stringify(key)}: ${spacedJson(item)}`)
  return `{${fields.join(', ')}}`
}
