/**
 * Cells that record being read. Whatever a shape has not read when it is done with a row is reported as unused, so no
 * shape has to list what it leaves out.
 */
import type { Json, JsonObject } from '../../formats/json'
import { RowProblem } from '../../formats/row-problem'
import type { Cells } from '../files/format'

/** Whether a value is missing, white space, or an empty list or object. */
export function isBlank(value: Json | undefined): boolean {
  if (typeof value === 'string') return value.trim() === ''
  return value === undefined || value === null || (typeof value === 'object' && Object.keys(value).length === 0)
}

/** A column of a row, or a key of an object inside one. */
export class Cell {
  constructor(
    readonly reads: Reads,
    /** The name that shapes find it by. */
    readonly column: string,
    /** The value, for deciding whether to use the cell. Unlike `value`, it does not count as a use. */
    readonly peek: Json,
    /** What a spreadsheet cell holds in place of a value, such as the error #N/A. */
    readonly fault?: string,
    /** Its name in the file. For a key, that is a path such as `messages.name`. */
    readonly path = column,
    /** The cells of the file that this one stands for, if it was made from others. */
    readonly sources?: Cell[],
  ) {}

  get value(): Json {
    this.use()
    return this.peek
  }

  use(): void {
    this.reads.used.push(this)
    for (const source of this.sources ?? []) source.use()
  }

  /** Returns a cell that stands for this one, under another name and perhaps with another value. */
  as(column: string, value = this.peek): Cell {
    return new Cell(this.reads, column, value, this.fault, this.path, [this])
  }
}

/** The record of what has been read in one row. */
export class Reads {
  readonly used: Cell[] = []
  /** Notes for the user about what was assumed in reading the row. */
  readonly notes: string[] = []
  readonly columns: Cell[]
  private readonly keys: Cell[] = []

  constructor(
    cells: Cells,
    /** Whether the user has said that a column or a key is not to be used. */
    readonly isIgnored: (path: string) => boolean,
  ) {
    this.columns = cells.map(({ column, value, fault }) => new Cell(this, column, value, fault))
  }

  /** Returns the keys of an object in `owner` as cells, named in lower case. Each must then be read for itself. */
  keysOf(owner: Cell, object: JsonObject): Cell[] {
    owner.use()
    const keys = Object.entries(object).map(
      ([key, value]) => new Cell(this, key.toLowerCase(), value, undefined, `${owner.path}.${key}`),
    )
    for (const key of keys) this.keys.push(key)
    return keys.filter(({ path }) => !this.isIgnored(path))
  }

  /** Runs `read`, and forgets what it has read if it gives undefined or a problem. */
  tentatively<Result>(read: () => Result): Result {
    const [used, keys, notes] = [this.used.length, this.keys.length, this.notes.length]
    const result = read()
    if (result === undefined || result instanceof RowProblem)
      [this.used.length, this.keys.length, this.notes.length] = [used, keys, notes]
    return result
  }

  /** Lists what has not been read. `isColumn` is false for a key inside a column. */
  unread(): Unread[] {
    const used = new Set(this.used)
    const among = (cells: Cell[], isColumn: boolean) =>
      cells.filter((cell) => !used.has(cell)).map(({ path, peek }) => ({ path, value: peek, isColumn }))
    return [...among(this.columns, true), ...among(this.keys, false)]
  }
}

export interface Unread {
  path: string
  value: Json
  /** True for a column that a `map` could name. */
  isColumn: boolean
}

/** Reads the first of the keys `names` that is not blank. Blank ones count as read, since they only pad a row. */
export function takeKey(keys: Cell[], ...names: string[]): Cell | undefined {
  let found: Cell | undefined
  for (const name of names) {
    const cell = keys.find(({ column }) => column === name)
    if (!cell || (found && !isBlank(cell.peek))) continue
    cell.use()
    if (!found && !isBlank(cell.peek)) found = cell
  }
  return found
}
