/** The interfaces that the reader of a file format implements. `formats.ts` has the table of formats. */
import type { Columns } from '../../contract/dataset'
import { WhetstoneError } from '../../contract/errors'
import type { Json } from '../../formats/json'
import { attempt, RowProblem } from '../../formats/row-problem'
import { limits } from '../limits'

/**
 * One row as it is in the file. It is a list because a header may repeat a name. `fault` describes what a spreadsheet
 * cell holds in place of a value, such as the error #N/A.
 */
export type Cells = { column: string; value: Json; fault?: string; stored?: Stored }[]

/** The number or the truth value behind a cell that is read as text, with a workbook's number format. */
export interface Stored {
  value: number | boolean
  format?: string | undefined
}

export interface FileRow {
  /** The row's cells, or the reason that it cannot be parsed. */
  cells: Cells | RowProblem
  /** The number that an editor or a spreadsheet shows beside the row's start. */
  line?: number
  /** The row as it is written, if it cannot be parsed. */
  text?: string
  /** Under `verbatim`, what a table's row that cannot be parsed seems to hold in each column. */
  salvaged?: Cells
}

export interface DataFile {
  path: string
  name: string
  size: number
  /** The first eight bytes of the file, as Latin-1. */
  start: string
}

export interface ReadOptions {
  sheet?: string | number | undefined
  /**
   * Reads the file in order to copy it. Blank rows inside a table and rows that repeat its header are kept, cells have
   * their `stored` values, and each line of a `.txt` file is a row.
   */
  verbatim?: boolean
  signal?: AbortSignal | undefined
  onBytes?: (done: number, total: number) => void
  /** Receives a note for the user about each assumption that is made in reading the data. */
  onNote?: (note: string) => void
  /** Receives the first rows of a table before its header is looked for. */
  onFirstRows?: (rows: NonNullable<Columns['first_rows']>) => void
  /** Receives the line of a table's header, or 0 if it has none, and the header's cells as they are written. */
  onHeader?: (line: number, written: string[]) => void
}

/** What a reader needs to tell a header row from a title or a row of data. */
export interface HeaderHints {
  /** Whether a column name is a known one, or one that the user's `map` names. */
  isExpected: (name: string) => boolean
  /** True if the user's `map` refers to columns only by number. */
  byNumber: boolean
  /** True if the user's `map` refers to any column. */
  mapped: boolean
  /** The line that the user chose as the header, or 0 for none. */
  headerRow?: number | undefined
}

/** Reads a format that is text. The file has been decompressed and decoded for it. */
export interface TextReader {
  /** True for the one reader that gets every text file that no reader claims. */
  isFallback?: boolean
  /** Whether this reader should read the file. Content counts for more than the extension, which is often wrong. */
  claims(file: TextFile, hints: HeaderHints): boolean
  /** Yields each row or the reason that it is bad. Throws if the rest of the file cannot be parsed reliably. */
  read(file: TextFile, hints: HeaderHints, options: ReadOptions): AsyncIterable<FileRow>
}

/** Reads a binary format, which is recognised by its first bytes. */
export interface BinaryReader {
  /** The magic bytes at the start of the format's files, as Latin-1. At most eight. */
  signature: string
  read(file: DataFile, hints: HeaderHints, options: ReadOptions): AsyncIterable<FileRow>
  /** For a format with several sheets in a file, the names of those that have rows. */
  listSheets?(file: DataFile): Promise<string[]>
}

export type FileReader = TextReader | BinaryReader

/** Makes a row from the result of `parse`, and keeps the row's `text` if it cannot be parsed. */
export function parsedRow(parse: () => Cells, text: string, line: number | undefined): FileRow {
  const cells = attempt(parse)
  return { cells, ...(line !== undefined && { line }), ...(cells instanceof RowProblem && { text }) }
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
  /** The start of the text, for detecting the format and layout. */
  head: string
  /** Whether `head` is all of the text. */
  isWhole: boolean
  /** Whether the text may be longer than `limits.rowCharacters`, and so too long to parse in one piece. */
  isLarge: boolean
  /** The text, with each line ending as `\n`. */
  chunks(): AsyncIterable<string>
}
