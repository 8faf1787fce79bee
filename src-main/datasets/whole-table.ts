/** Reads one file, or a folder of pictures, as a table to be copied: every row in its order, and every value as it is spelt. */
import { stat } from 'node:fs/promises'
import { basename } from 'node:path'
import { RowProblem } from '../formats/row-problem'
import type { Place } from './cells'
import { readEveryPicture } from './files/class-folders'
import type { Cells, FileRow, HeaderHints, ReadOptions } from './files/format'
import { describeFile, readFile } from './files/read-file'
import { checkColumns } from './files/table'
import { Spelt, type TableColumn, type TableRow, type TableSize, textOfValue, widen } from './writers/table'

/** The column that holds the text of a row of JSON that cannot be parsed. */
const UNREADABLE = 'unreadable_row'

export interface WholeRow {
  place: Place
  cells: Cells | RowProblem
  /** The row's value in each column that has been seen so far. */
  values: TableRow
}

/**
 * The rows of JSON may bring new keys at any point, so `columns` and `size` are complete only when `rows` has ended. A
 * file is therefore read twice in order to copy it. Each reading gives the same columns in the same order.
 */
export class WholeTable {
  readonly columns: TableColumn[] = []
  readonly size: TableSize = { rows: 0, columns: 0, longest: { characters: 0, row: 0 } }
  /** The line of the header, which is 0 if a CSV file or a sheet has none, and undefined in other formats. */
  headerLine: number | undefined
  private header: string[] = []
  private isWorkbook = false
  /** The index of each column, by its name and the number of earlier columns that have that name. */
  private readonly indices = new Map<string, number>()

  constructor(
    private readonly path: string,
    private readonly hints: HeaderHints,
    private readonly options: ReadOptions,
  ) {}

  async *rows(): AsyncGenerator<WholeRow> {
    const file = (await stat(this.path)).isDirectory() ? undefined : await describeFile(this.path)
    this.isWorkbook = file?.start.startsWith('PK\x03\x04') ?? false
    const onHeader = (line: number, written: string[]) => void ([this.headerLine, this.header] = [line, written])
    const options = { ...this.options, verbatim: true, onHeader }
    for await (const row of file ? readFile(file, this.hints, options) : readEveryPicture(this.path, options)) {
      const place = { row: ++this.size.rows, ...(row.line !== undefined && { line: row.line }) }
      const values = this.valuesOf(row, place)
      checkColumns(basename(this.path), (this.size.columns = this.columns.length))
      yield { place, cells: row.cells, values }
    }
  }

  private valuesOf({ cells, salvaged, text = '' }: FileRow, place: Place): TableRow {
    const shown: Cells = cells instanceof RowProblem ? (salvaged ?? [{ column: UNREADABLE, value: text }]) : cells
    const [values, repeats] = [[] as TableRow, new Map<string, number>()]
    for (const { column, value: read, stored } of shown) {
      const earlier = repeats.get(column) ?? 0
      repeats.set(column, earlier + 1)
      const at = this.indexOf(column, earlier)
      const value = (values[at] = stored ? new Spelt(read as string, stored.value, stored.format) : read)
      // An empty cell in a sheet's column of numbers is a missing number, and not a text.
      if (value === '' && this.isWorkbook) values[at] = null
      this.columns[at]!.type = widen(this.columns[at]!.type, values[at])
      const { length } = textOfValue(value)
      if (length > this.size.longest.characters)
        this.size.longest = { characters: length, row: place.line ?? place.row }
    }
    return values
  }

  private indexOf(column: string, earlier: number): number {
    const key = `${earlier} ${column}`
    if (!this.indices.has(key)) {
      // A reader trims a header's names, and numbers the empty ones. The copy has them as they were.
      const name = this.headerLine ? (this.header[this.columns.length] ?? '') : column
      this.indices.set(key, this.columns.push({ name }) - 1)
    }
    return this.indices.get(key)!
  }
}
