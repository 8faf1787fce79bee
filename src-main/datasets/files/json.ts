import { WhetstoneError } from '../../contract/errors'
import { limits } from '../limits'
import { attempt, RowProblem } from '../row-problem'
import { type FileFormat, isObject, type Json, rowTooLong } from './format'
import { cellsOf, parseRow } from './json-value'
import type { TextFile } from './text-file'

const wrapperKeys = ['data', 'rows', 'records', 'items', 'examples', 'train']

/** Finds where each row starts and ends, so that an array of any size is parsed one row at a time. */
class RowSplitter {
  private rows = 0
  private inList = false
  private inRow = false
  private inString = false
  private escaped = false
  /** Brackets open inside the row. */
  private depth = 0
  /** The part of the row that was in earlier chunks. */
  private carried = ''

  constructor(private readonly file: TextFile) {}

  *split(chunk: string): Generator<{ text: string; listed: boolean }> {
    let start = 0
    for (let at = 0; at < chunk.length; at++) {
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
      this.follow(character)
    }
    if (this.inRow) this.carried += chunk.slice(start)
    this.checkLength(0)
  }

  *end(): Generator<{ text: string; listed: boolean }> {
    if (this.inList || this.inString || this.depth > 0) throw this.broken('the file ends before its brackets close')
    if (this.inRow) yield this.take('')
  }

  private endsRow(character: string): boolean {
    return !this.inString && this.depth === 0 && ',]{\n'.includes(character)
  }

  private startsRow(character: string): boolean {
    if (character === ',' || character.trim() === '') return false
    if (character === (this.inList ? ']' : '[')) {
      this.inList = !this.inList
      return false
    }
    if (!this.inList && character !== '{') throw this.broken('there is text outside the list of rows')
    return true
  }

  private follow(character: string): void {
    if (this.escaped) this.escaped = false
    else if (character === '"') this.inString = !this.inString
    else if (this.inString) {
      // After a stray quotation mark, nothing says where the next row starts.
      if (character === '\n') throw this.broken('a quotation mark is not closed on its line')
      this.escaped = character === '\\'
    } else if (character === '{' || character === '[') this.depth++
    else if ((character === '}' || character === ']') && --this.depth < 0) throw this.broken('a bracket closes nothing')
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

  private broken(cause: string): WhetstoneError {
    return new WhetstoneError(
      'bad_data',
      `${this.file.name} is not valid JSON at row ${this.rows + 1}: ${cause}.`,
      'Mend it there. If the file was cut off, download or export it again.',
    )
  }
}

/** The rows of an object such as `{"version": 1, "data": […]}`. Any other object is a row itself. */
function unwrap(value: Json): Json[] {
  if (!isObject(value)) return [value]
  const lists = Object.entries(value).filter(([, field]) => Array.isArray(field) && field.some(isObject))
  const [key, rows] = lists[0] ?? ['']
  return lists.length === 1 && wrapperKeys.includes(key.toLowerCase()) ? (rows as Json[]) : [value]
}

/** An array of rows, or objects one after another. */
export const json: FileFormat = {
  claims: ({ head, extension }) =>
    /^\s*(\{\s*["}]|\[\s*[[\]{"])/.test(head) || (extension.startsWith('.json') && /^\s*[[{]/.test(head)),

  async *read(file) {
    function* parse(pieces: Iterable<{ text: string; listed: boolean }>) {
      for (const { text, listed } of pieces) {
        const value = attempt(() => parseRow(text))
        if (value instanceof RowProblem) yield value
        else for (const row of listed ? [value] : unwrap(value)) yield attempt(() => cellsOf(row))
      }
    }

    const splitter = new RowSplitter(file)
    for await (const chunk of file.chunks()) yield* parse(splitter.split(chunk))
    yield* parse(splitter.end())
  },
}
