import { WhetstoneError } from '../../contract/errors'
import type { Json } from '../../formats/json'
import type { RowProblem } from '../../formats/row-problem'
import { limits } from '../limits'

/** One row as the file has it. It is a list because a header may repeat a name. `fault` is what stands in for a value. */
export type Cells = { column: string; value: Json; fault?: string }[]

export interface DataFile {
  path: string
  name: string
  size: number
  /** Its first bytes, as Latin-1. */
  start: string
}

export interface ReadOptions {
  sheet?: string | number | undefined
  signal?: AbortSignal | undefined
  onBytes?: (done: number, total: number) => void
  /** Hears of each thing that is assumed. */
  onNote?: (note: string) => void
}

/** What helps a format to tell a header from a title or a row. */
export interface HeaderHints {
  isExpected: (name: string) => boolean
  /** True when the person named columns by their numbers alone. */
  byNumber: boolean
  /** True when the person named any column. */
  mapped: boolean
}

export interface FileFormat {
  claims(file: TextFile, hints: HeaderHints): boolean
  /** Yields once for each row, and throws when the rest of the file cannot be trusted. */
  read(file: TextFile, hints: HeaderHints): AsyncIterable<Cells | RowProblem>
}

export interface BinaryFormat {
  /** What its files start with. */
  signature: string
  read(file: DataFile, hints: HeaderHints, options: ReadOptions): AsyncIterable<Cells | RowProblem>
}

export const isMarkdown = (extension: string) => extension === '.md' || extension === '.markdown'

export function rowTooLong(file: TextFile, row: number): WhetstoneError {
  return new WhetstoneError(
    'limit_exceeded',
    `Row ${row} of ${file.name} is longer than the limit of ${limits.rowCharacters.toLocaleString('en')} characters.`,
    'Look for a quotation mark or a bracket that is never closed, or split the row.',
  )
}

export interface TextFile {
  name: string
  /** In lower case, with its dot, and without `.gz`. */
  extension: string
  /** The start of the text, for telling its format and layout. */
  head: string
  /** Whether it may be longer than a row may. */
  isLarge: boolean
  chunks(): AsyncIterable<string>
}
