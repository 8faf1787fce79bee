import { WhetstoneError } from '../../contract/errors'
import { limits } from '../limits'
import type { RowProblem } from '../row-problem'
import type { TextFile } from './text-file'

export type Json = string | number | boolean | null | Json[] | JsonObject
export type JsonObject = { [key: string]: Json }

export function isObject(value: Json | undefined): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}

/** One row as the file has it. It is a list because a header may repeat a name. */
export type Cells = { column: string; value: Json }[]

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

export function rowTooLong(file: TextFile, row: number): WhetstoneError {
  return new WhetstoneError(
    'limit_exceeded',
    `Row ${row} of ${file.name} is longer than the limit of ${limits.rowCharacters.toLocaleString('en')} characters.`,
    'Look for a quotation mark or a bracket that is never closed, or split the row.',
  )
}
