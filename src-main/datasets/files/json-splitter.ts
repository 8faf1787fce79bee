import { WhetstoneError } from '../../contract/errors'
import { limits } from '../limits'
import { rowTooLong, type TextFile } from './format'

export interface JsonPiece {
  text: string
  /** True for an item of a list, and false for a value that stands alone. */
  listed: boolean
  /** The line on which it starts, unless the piece before it starts there too. */
  line: number | undefined
}

/** Finds where each row starts and ends, so that an array of any size is parsed one row at a time. */
export class RowSplitter {
  private rows = 0
  private rowLine = 0
  private sharesLine = false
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

  /** With `isWrapped`, the chunks start at the list of rows inside a wrapper object, which is on `line`. */
  constructor(
    private readonly file: TextFile,
    private readonly isWrapped: boolean,
    private line: number,
  ) {}

  *split(chunk: string): Generator<JsonPiece> {
    let start = 0
    for (let at = 0; at < chunk.length; at++) {
      if (this.tail !== undefined) return this.skip(chunk.slice(at))
      const character = chunk[at]!
      if (this.inRow && this.endsRow(character)) {
        this.checkLength(at - start)
        yield this.take(chunk.slice(start, at))
      }
      if (character === '\n' && !this.inString) this.line++
      if (!this.inRow) {
        if (!this.startsRow(character)) continue
        this.inRow = true
        this.sharesLine = this.rowLine === this.line
        this.rowLine = this.line
        start = at
      }
      this.trackNesting(character)
    }
    if (this.inRow) this.carried += chunk.slice(start)
    this.checkLength(0)
  }

  *end(): Generator<JsonPiece> {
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
    this.inComment = this.inComment ? character !== '\n' : '`/#'.includes(character)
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

  private take(rest: string): JsonPiece {
    const text = this.carried + rest
    this.carried = ''
    this.inRow = false
    this.rows++
    return { text, listed: this.inList, line: this.sharesLine ? undefined : this.rowLine }
  }

  private syntaxError(cause: string): WhetstoneError {
    return new WhetstoneError(
      'bad_data',
      `${this.file.name} is not valid JSON at row ${this.rows + 1}: ${cause} (line ${this.line}).`,
      'Mend it there. If the file was cut off, download or export it again.',
    )
  }
}
