import { WhetstoneError } from '../../contract/errors'
import { isObject, type Json, type JsonObject } from '../../formats/json'
import { attempt, RowProblem } from '../../formats/row-problem'
import { limits } from '../limits'
import { type HeaderHints, isMarkdown, rowTooLong, type TextFile, type TextReader } from './format'
import { reader as jsonLines } from './json-lines'
import { cellsOf, parseRow, withoutLeadingComments } from './json-value'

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

/** Finds where each row starts and ends, so that an array of any size is parsed one row at a time. */
class RowSplitter {
  private rows = 0
  private inList = false
  private inRow = false
  private inComment = false
  private inString = false
  private escaped = false
  /** How many brackets are open inside the current row. */
  private depth = 0
  /** The part of the row that was in earlier chunks. */
  private carried = ''

  /** The text after a wrapper's list of rows. It is undefined until that list has closed. */
  private tail: string | undefined

  /** With `isWrapped`, the chunks start at the list of rows inside a wrapper object. */
  constructor(
    private readonly file: TextFile,
    private readonly isWrapped: boolean,
  ) {}

  *split(chunk: string): Generator<{ text: string; listed: boolean }> {
    let start = 0
    for (let at = 0; at < chunk.length; at++) {
      if (this.tail !== undefined) return this.skip(chunk.slice(at))
      const character = chunk[at]!
      if (this.inRow && this.endsRow(character)) {
        this.checkLength(at - start)
        yield this.take(chunk.slice(start, at))
      }
      if (!this.inRow) {
        if (!this.startsRow(character)) continue
        this.inRow = true
        start = at
      }
      this.trackNesting(character)
    }
    if (this.inRow) this.carried += chunk.slice(start)
    this.checkLength(0)
  }

  *end(): Generator<{ text: string; listed: boolean }> {
    if (this.inList || this.inString || this.depth > 0)
      throw this.syntaxError('the file ends before its brackets close')
    if (this.inRow) yield this.take('')
  }

  private skip(text: string): void {
    this.tail += text
    if (/\[\s*\{/.test(this.tail!) || this.tail!.length > 2 ** 20)
      throw this.syntaxError('a second list follows the list of rows')
  }

  private endsRow(character: string): boolean {
    return !this.inString && this.depth === 0 && ',]{\n'.includes(character)
  }

  private startsRow(character: string): boolean {
    this.inComment = this.inComment ? !'\r\n'.includes(character) : '`/#'.includes(character)
    if (this.inComment || character === ',' || character.trim() === '') return false
    if (character === (this.inList ? ']' : '[')) {
      this.inList = !this.inList
      if (this.isWrapped && !this.inList) this.tail = ''
      return false
    }
    if (!this.inList && character !== '{') throw this.syntaxError('there is text outside the list of rows')
    return true
  }

  private trackNesting(character: string): void {
    if (this.escaped) this.escaped = false
    else if (character === '"') this.inString = !this.inString
    else if (this.inString) {
      // After a stray quotation mark there is no way to find the start of the next row.
      if (character === '\n') throw this.syntaxError('a quotation mark is not closed on its line')
      this.escaped = character === '\\'
    } else if (character === '{' || character === '[') this.depth++
    else if ((character === '}' || character === ']') && --this.depth < 0)
      throw this.syntaxError('a bracket closes nothing')
  }

  private checkLength(added: number): void {
    if (this.carried.length + added > limits.rowCharacters) throw rowTooLong(this.file, this.rows + 1)
  }

  private take(rest: string): { text: string; listed: boolean } {
    const text = this.carried + rest
    this.carried = ''
    this.inRow = false
    this.rows++
    return { text, listed: this.inList }
  }

  private syntaxError(cause: string): WhetstoneError {
    return new WhetstoneError(
      'bad_data',
      `${this.file.name} is not valid JSON at row ${this.rows + 1}: ${cause}.`,
      'Mend it there. If the file was cut off, download or export it again.',
    )
  }
}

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
 * one row.
 */
function unwrap(value: Json, hints: HeaderHints): Json[] {
  if (!isObject(value)) return [value]
  const entries = Object.entries(value)
  const lists = entries.filter(([, field]) => Array.isArray(field) && field.some(isObject))
  if (lists.length === 1 && holdsRows(value, lists[0]![0], hints)) return lists[0]![1] as Json[]
  const isNumbered = entries.length > 0 && entries.every(([key, field]) => /^\d+$/.test(key) && isObject(field))
  return fromColumns(value) ?? (isNumbered ? Object.values(value) : [value])
}

const isMessage = (item: JsonObject) =>
  ('from' in item && 'value' in item) || Object.keys(item).sort().join() === 'content,role'

/** Matches the start of a wrapper object up to its list of rows, if only scalar fields come before the list. */
const WRAPPER_START = new RegExp(
  String.raw`^\s*\{(?:\s*"[^"]{0,200}"\s*:\s*(?:"[^"]{0,2000}"|[\w.+-]{1,40})\s*,){0,50}\s*"(?:${wrapperKeys.join('|')})"\s*:\s*(?=\[\s*\{)`,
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

  async *read(file, hints) {
    function* parse(pieces: Iterable<{ text: string; listed: boolean }>) {
      for (const { text, listed } of pieces) {
        const value = attempt(() => parseRow(text))
        if (value instanceof RowProblem) yield value
        else for (const row of listed ? [value] : unwrap(value, hints)) yield attempt(() => cellsOf(row))
      }
    }

    // A wrapper that is too large to be parsed whole has its list read row by row.
    let opening = file.isLarge ? WRAPPER_START.exec(file.head)?.[0].length : undefined
    const splitter = new RowSplitter(file, opening !== undefined)
    for await (const chunk of file.chunks()) {
      yield* parse(splitter.split(chunk.slice(opening)))
      opening = 0
    }
    yield* parse(splitter.end())
  },
}
