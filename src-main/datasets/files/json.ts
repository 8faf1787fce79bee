import { isObject, type Json, type JsonObject } from '../../formats/json'
import { attempt, quoted, RowProblem } from '../../formats/row-problem'
import { type FileRow, type HeaderHints, isMarkdown, parsedRow, type TextFile, type TextReader } from './format'
import { reader as jsonLines } from './json-lines'
import { type JsonPiece, RowSplitter } from './json-splitter'
import { cellsOf, parseRow, withoutLeadingComments, withStoredNumbers } from './json-value'

/** The usual keys for the list of rows in a wrapper object, such as `{"data": […]}`. */
const wrapperKeys = [
  'data',
  'rows',
  'records',
  'items',
  'examples',
  'train',
  'instances',
  'samples',
  'dataset',
  'entries',
  'results',
]

/**
 * Converts a table that is stored by column into rows, or returns undefined if the object is not such a table. pandas
 * writes `{column: {"0": value}}` or `{columns, data}`, and other tools write `{column: [values]}`.
 */
function fromColumns(table: JsonObject): Json[] | undefined {
  const { columns, data } = table
  if (Array.isArray(columns) && Array.isArray(data) && data.every(Array.isArray)) {
    return data.map((row) =>
      Object.fromEntries(
        columns.map((name, at) => [typeof name === 'string' ? name : at + 1, (row as Json[])[at] ?? null]),
      ),
    )
  }
  const entries = Object.entries(table)
  const keys = entries.map(([, column]) => (typeof column === 'object' && column !== null ? Object.keys(column) : []))
  const isTable =
    keys[0]?.length &&
    keys.every((each) => each.join() === keys[0]!.join()) &&
    keys[0].every((key) => /^\d+$/.test(key))
  // A single row may also have only lists as its fields, but those are lists of message objects.
  if (!isTable || entries.some(([, column]) => Array.isArray(column) && column.some(isObject))) return undefined
  return keys[0]!.map((key) =>
    Object.fromEntries(entries.map(([name, column]) => [name, (column as JsonObject)[key]!])),
  )
}

/**
 * Decides whether the list under `key` holds the rows of a wrapper, or is one field of a single row. It is a field if
 * it holds messages, or if `key` is not a usual wrapper key and another key is a known column name.
 */
function holdsRows(wrapper: JsonObject, key: string, hints: HeaderHints): boolean {
  const items = (wrapper[key] as Json[]).filter(isObject)
  if (items.some(isMessage)) return false
  if (wrapperKeys.includes(key.toLowerCase())) return true
  if (Object.keys(wrapper).some((other) => other !== key && hints.isExpected(other))) return false
  const isOfTurns = /^(messages|conversations?|history|prompt)$/i.test(key)
  return !isOfTurns || items.every((item) => Array.isArray(item.messages ?? item.conversations))
}

/**
 * Returns the rows inside a wrapper such as `{"version": 1, "data": […]}` or `{"0": {…}}`. Any other value is itself
 * one row. `onWrapper` receives the key that holds the rows, and the other keys.
 */
function unwrap(value: Json, hints: HeaderHints, onWrapper: (key: string, others: string[]) => void): Json[] {
  if (!isObject(value)) return [value]
  const entries = Object.entries(value)
  const lists = entries.filter(([, field]) => Array.isArray(field) && field.some(isObject))
  if (lists.length === 1 && holdsRows(value, lists[0]![0], hints)) {
    const [key, rows] = lists[0]!
    onWrapper(
      key,
      Object.keys(value).filter((other) => other !== key),
    )
    return rows as Json[]
  }
  const isNumbered = entries.length > 0 && entries.every(([key, field]) => /^\d+$/.test(key) && isObject(field))
  return fromColumns(value) ?? (isNumbered ? Object.values(value) : [value])
}

const isMessage = (item: JsonObject) =>
  ('from' in item && 'value' in item) || Object.keys(item).sort().join() === 'content,role'

/** Matches the start of a wrapper object up to its list of rows, if only scalar fields come before the list. */
const WRAPPER_START = new RegExp(
  String.raw`^\s*\{(?:\s*"[^"]{0,200}"\s*:\s*(?:"[^"]{0,2000}"|[\w.+-]{1,40})\s*,){0,50}\s*"(${wrapperKeys.join('|')})"\s*:\s*(?=\[\s*\{)`,
  'i',
)

function startsAsJson({ head, extension }: TextFile): boolean {
  return (
    /^\s*(\{\s*["}]|\[\s*[[\]{"])/.test(isMarkdown(extension) ? head : withoutLeadingComments(head)) ||
    (extension.startsWith('.json') && /^\s*[[{]/.test(withoutLeadingComments(head)))
  )
}

/** An array of rows, or objects one after another. */
export const reader: TextReader = {
  // A JSON Lines file starts as JSON too.
  claims: (file, hints) => !jsonLines.claims(file, hints) && startsAsJson(file),

  async *read(file, hints, { onNote, verbatim }) {
    function noteWrapper(key: string, others: string[]): void {
      const names = others.slice(0, 20).map(quoted).join(', ')
      if (names) onNote?.(`The rows of ${file.name} are under ${quoted(key)}. Its other keys are not read: ${names}.`)
    }

    function* parse(pieces: Iterable<JsonPiece>): Generator<FileRow> {
      for (const { text, listed, line } of pieces) {
        const value = attempt(() => parseRow(text))
        if (value instanceof RowProblem) yield { cells: value, text, line }
        else
          for (const row of listed ? [value] : unwrap(value, hints, noteWrapper))
            yield row === value
              ? parsedRow(() => (verbatim ? withStoredNumbers(cellsOf(row), text) : cellsOf(row)), text, line)
              : parsedRow(() => cellsOf(row), JSON.stringify(row), undefined)
      }
    }

    // A wrapper that is too large to be parsed whole has its list read row by row.
    const opening = file.isLarge ? WRAPPER_START.exec(file.head) : null
    if (opening) onNote?.(`The rows of ${file.name} are under ${quoted(opening[1]!)}. Any other keys are not read.`)
    const splitter = new RowSplitter(file, opening !== null, opening?.[0].split('\n').length ?? 1)
    let skipped = opening?.[0].length ?? 0
    for await (const chunk of file.chunks()) {
      yield* parse(splitter.split(chunk.slice(skipped)))
      skipped = Math.max(0, skipped - chunk.length)
    }
    yield* parse(splitter.end())
  },
}
