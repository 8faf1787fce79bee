import { stat } from 'node:fs/promises'
import type { Columns } from '../contract/dataset'
import { WhetstoneError } from '../contract/errors'
import { RowProblem } from '../formats/row-problem'
import { type DataSource, readCells } from './cells'
import type { Cells } from './files/format'
import { listDataFiles } from './files/listing'
import { describeFile, listSheets } from './files/read-file'

/**
 * Limits for `listColumns`: rows read, examples listed, characters kept of each value, distinct values counted, and
 * most frequent values listed.
 */
const columnSample = { rows: 5000, examples: 3, characters: 200, counted: 1000, values: 60 }

export const textIn = (value: Cells[number]['value']) => (typeof value === 'string' ? value : JSON.stringify(value))

/**
 * Lists a dataset's columns, with sample values. If a sheet or a header row has yet to be chosen, it returns the sheets
 * or the first rows to choose from, and no columns.
 */
export async function listColumns(source: DataSource): Promise<Columns> {
  const [first] = (await listDataFiles(source.path)) as [string]
  const sheets = (await stat(first)).isDirectory() ? [] : await listSheets(await describeFile(first))
  const columns = new Map<string, { name: string; seen: Map<string, number> }>()
  const table: Pick<Columns, 'header_row' | 'first_rows'> = {}
  const options: DataSource = {
    ...source,
    onFirstRows: (rows) => (table.first_rows ??= rows),
    onHeader: (line) => (table.header_row ??= line),
  }
  let rows = 0
  try {
    for await (const { cells } of readCells(options)) {
      if (++rows > columnSample.rows) break
      if (cells instanceof RowProblem) continue
      const repeats = new Map<string, number>()
      for (const { column: name, value } of cells) {
        // Columns with the same name are listed separately, so that positions in the list match column numbers.
        repeats.set(name, (repeats.get(name) ?? 0) + 1)
        const key = `${repeats.get(name)} ${name}`
        const column = columns.get(key) ?? { name, seen: new Map<string, number>() }
        columns.set(key, column)
        if (value === null || value === '') continue
        // V8's string slices keep the whole original string in memory, so the slice is copied.
        const text = structuredClone(textIn(value).slice(0, columnSample.characters))
        if (column.seen.size < columnSample.counted || column.seen.has(text))
          column.seen.set(text, (column.seen.get(text) ?? 0) + 1)
      }
    }
  } catch (error) {
    const canChoose = table.first_rows ? table.header_row === undefined : sheets.length > 1
    if (!canChoose || !(error instanceof WhetstoneError && error.code === 'bad_data')) throw error
  }
  const listed = [...columns.values()].map(({ name, seen }) => ({
    name,
    examples: [...seen.keys()].slice(0, columnSample.examples),
    values: [...seen.keys()].sort((one, other) => seen.get(other)! - seen.get(one)!).slice(0, columnSample.values),
  }))
  return { sheets, columns: listed, ...table }
}
