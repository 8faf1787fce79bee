/** What the writers of tables share. `formats.ts` has the table of formats. */
import { compactJson, type Json } from '../../formats/json'

/**
 * A number or a truth value that has a spelling of its own, such as 3.50 in JSON or a date in a workbook. `format` is
 * the workbook's number format.
 */
export class Spelt {
  constructor(
    readonly text: string,
    readonly value: number | boolean,
    readonly format?: string | undefined,
  ) {}
}

/** Undefined is a cell that the row does not have, which JSON Lines tells apart from null. */
export type TableValue = Json | Spelt | undefined
/** One value for each column, in their order. */
export type TableRow = TableValue[]
export type TableRows = Iterable<TableRow> | AsyncIterable<TableRow>

export type ColumnType = 'text' | 'boolean' | 'integer' | 'number' | 'json'

/** A name may be empty or repeated. `type` must fit every value, and is text by default. Only Parquet stores it. */
export interface TableColumn {
  name: string
  type?: ColumnType | undefined
}

/** The size of a table. `longest` is the length of its longest cell, and `row` the number of the row that has it. */
export interface TableSize {
  rows: number
  columns: number
  longest: { characters: number; row: number }
}

export interface TableWriter {
  /** Streams the rows to `path`. It returns a note for the user about each change that the format forced. */
  write(path: string, columns: TableColumn[], rows: TableRows): Promise<string[]>
  /** Throws if the format cannot hold a table of this size. `write` checks too, but only when it gets that far. */
  checkSize?(size: TableSize): void
}

const JSON_NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?$/i

/** The value as a cell of text shows it. A list or an object gives its JSON. */
export function textOfValue(value: TableValue): string {
  if (value instanceof Spelt) return value.text
  if (value === undefined || value === null) return ''
  return typeof value === 'object' ? compactJson(value) : String(value)
}

/** The digits of a number, with none lost. A date, a price or 007 is text in a format that cannot show it so. */
export function digitsOf(value: TableValue): string | undefined {
  if (typeof value === 'number') return Number.isFinite(value) ? String(value) : undefined
  if (!(value instanceof Spelt) || !JSON_NUMBER.test(value.text)) return undefined
  // A workbook may show fewer places than it stores.
  return value.format === undefined || Number(value.text) === value.value ? value.text : String(value.value)
}

export function truthOf(value: TableValue): boolean | undefined {
  const plain = value instanceof Spelt ? value.value : value
  return typeof plain === 'boolean' ? plain : undefined
}

function typeOf(value: NonNullable<TableValue>): ColumnType {
  if (truthOf(value) !== undefined) return 'boolean'
  const digits = digitsOf(value)
  if (digits === undefined) return typeof value === 'object' && !(value instanceof Spelt) ? 'json' : 'text'
  if (!/^-?\d+$/.test(digits)) return 'number'
  return BigInt.asIntN(64, BigInt(digits)) === BigInt(digits) ? 'integer' : 'text'
}

/** Returns the narrowest type that fits `value` and the values before it, whose type is `type`. */
export function widen(type: ColumnType | undefined, value: TableValue): ColumnType | undefined {
  if (value === undefined || value === null || type === 'text') return type
  const own = typeOf(value)
  if (type === undefined || type === own) return own
  return [type, own].every((each) => each === 'integer' || each === 'number') ? 'number' : 'text'
}

/**
 * Returns names that can be keys, with a note if any had to change. An empty name becomes the column's number, and a
 * repeated one gains a suffix, as in `note_2`.
 */
export function asKeys(columns: TableColumn[]): { keys: string[]; notes: string[] } {
  const [given, used] = [new Set(columns.map(({ name }) => name)), new Set<string>()]
  const keys = columns.map(({ name }, index) => {
    const stem = name || String(index + 1)
    let key = stem
    for (let copy = 2; used.has(key) || (key !== name && given.has(key)); copy++) key = `${stem}_${copy}`
    used.add(key)
    return key
  })
  const changed = keys.filter((key, index) => key !== columns[index]!.name).map((key) => JSON.stringify(key))
  const note = `This format needs a different name for each column, so these are new: ${changed.slice(0, 20).join(', ')}.`
  return { keys, notes: changed.length > 0 ? [note] : [] }
}

const PIECE_CHARACTERS = 2 ** 16

/** Joins short texts into pieces, since a stream spends more on each write than on its bytes. */
export async function* inPieces(texts: AsyncIterable<string>): AsyncGenerator<Buffer> {
  let piece = ''
  for await (const text of texts) {
    if ((piece += text).length < PIECE_CHARACTERS) continue
    yield Buffer.from(piece)
    piece = ''
  }
  yield Buffer.from(piece)
}
