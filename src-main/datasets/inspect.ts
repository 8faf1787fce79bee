/** Reads a dataset without training on it: to list its columns, count its usable rows, or convert them. */
import { createWriteStream } from 'node:fs'
import { pipeline } from 'node:stream/promises'
import { stringify } from 'csv-stringify/sync'
import { type Columns, type DataRow, type Inspection, kindOf, type Rejection } from '../contract/dataset'
import { WhetstoneError } from '../contract/errors'
import { writeAtomically } from '../formats/atomic'
import { attempt, RowProblem } from '../formats/row-problem'
import type { Encoder } from '../tokenization/encoder'
import { type DataSource, nameOf, readCells } from './cells'
import { rowFingerprint, SeenRows } from './duplicates'
import type { Cells } from './files/format'
import { listDataFiles } from './files/listing'
import { describeFile, listSheets } from './files/read-file'
import { noUsableRows, readRows, rejectionOf } from './rows'

const previewRows = 5
const previewCharacters = 2000
/** The list of rejected rows is capped, as it is sent in one message. The full count is `rows - usable`. */
const MAX_LISTED_REJECTIONS = 100_000
/**
 * Limits for `listColumns`: rows read, examples listed, characters kept of each value, distinct values counted, and
 * most frequent values listed.
 */
const columnSample = { rows: 5000, examples: 3, characters: 200, counted: 1000, values: 60 }
/** A spreadsheet cell holds at most 32,767 characters. */
const MAX_SAVED_CHARACTERS = 32_000

export const previewOf = (row: DataRow): DataRow =>
  'text' in row ? { text: row.text.slice(0, previewCharacters) } : row

/**
 * Counts a dataset's usable and rejected rows, and previews the first. With an `encoder`, a row is usable only if it
 * can also be tokenized for that model.
 */
export async function inspect(source: DataSource, encoder?: Encoder): Promise<Inspection> {
  const notes = new Set<string>()
  const cleaned: Inspection['cleaned'] = { rows: 0, changes: [] }
  const inspection = {
    kind: 'chat' as Inspection['kind'],
    rows: 0,
    usable: 0,
    json_bytes: 0,
    duplicates: 0,
    rejected: [] as Rejection[],
    preview: [] as DataRow[],
    unused: [],
    questions: [],
    files: [],
  }
  const [tokens, seen] = [{ total: 0, trained: 0, longest: 0 }, new SeenRows()]

  for await (const { place, value, changes } of readRows({ ...source, onNote: (note) => notes.add(note) })) {
    inspection.rows++
    if (!(value instanceof RowProblem)) inspection.kind = kindOf(value)
    const examples = value instanceof RowProblem ? value : attempt(() => encoder?.encode(value).examples ?? [])
    if (examples instanceof RowProblem) {
      if (inspection.rejected.length < MAX_LISTED_REJECTIONS) inspection.rejected.push(rejectionOf(place, examples))
      continue
    }
    if (++inspection.usable <= previewRows) inspection.preview.push(previewOf(value as DataRow))
    inspection.json_bytes += Buffer.byteLength(JSON.stringify(value))
    if (seen.add(rowFingerprint(value as DataRow), place)) inspection.duplicates++
    if (changes[0] && ++cleaned.rows <= previewRows) {
      cleaned.changes.push({
        ...place,
        before: changes[0].before.slice(0, previewCharacters),
        after: changes[0].after.slice(0, previewCharacters),
      })
    }
    for (const { trained } of examples) {
      tokens.total += trained.length
      tokens.trained += trained.reduce((sum, flag) => sum + flag, 0)
      tokens.longest = Math.max(tokens.longest, trained.length)
    }
  }
  return { ...inspection, cleaned, notes: [...notes, ...(encoder?.notes ?? [])], ...(encoder && { tokens }) }
}

const textIn = (value: Cells[number]['value']) => (typeof value === 'string' ? value : JSON.stringify(value))

/**
 * Lists a dataset's columns, with sample values. For a workbook whose sheet has yet to be chosen, it returns the names
 * of the sheets and no columns.
 */
export async function listColumns(source: DataSource): Promise<Columns> {
  const sheets = await listSheets(await describeFile((await listDataFiles(source.path))[0]!))
  const columns = new Map<string, { name: string; seen: Map<string, number> }>()
  let rows = 0
  try {
    for await (const { cells } of readCells(source)) {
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
    if (sheets.length < 2 || !(error instanceof WhetstoneError && error.code === 'bad_data')) throw error
  }
  const listed = [...columns.values()].map(({ name, seen }) => ({
    name,
    examples: [...seen.keys()].slice(0, columnSample.examples),
    values: [...seen.keys()].sort((one, other) => seen.get(other)! - seen.get(one)!).slice(0, columnSample.values),
  }))
  return { sheets, columns: listed }
}

/** Writes the usable rows as JSON Lines. */
export async function convert(
  source: DataSource,
  out: string,
): Promise<{ rows: number; usable: number; notes: string[] }> {
  let [rows, usable] = [0, 0]
  const notes = new Set<string>()
  async function* lines(): AsyncGenerator<string> {
    let first: Rejection | undefined
    for await (const { place, value } of readRows({ ...source, onNote: (note) => notes.add(note) })) {
      rows++
      if (value instanceof RowProblem) first ??= rejectionOf(place, value)
      else {
        usable++
        yield `${JSON.stringify('task' in value ? value.task : value)}\n`
      }
    }
    if (usable === 0) throw noUsableRows(source, rows, [first!])
  }
  await writeAtomically(out, (temporary) => pipeline(lines, createWriteStream(temporary)))
  return { rows, usable, notes: [...notes] }
}

/**
 * Writes every rejected row as CSV, and returns the count. Cells are escaped so that a spreadsheet cannot run them as
 * formulas.
 */
export async function saveRejected(
  source: DataSource,
  out: string,
  encode?: (row: DataRow) => unknown,
): Promise<number> {
  let count = 0
  const line = (cells: (string | number)[]) =>
    stringify([cells], { escape_formulas: true, quoted_string: true, record_delimiter: 'windows' })
  async function* lines(): AsyncGenerator<string> {
    yield `\ufeff${line(['file', 'row', 'reason', 'content'])}`
    for await (const { place, value, cells } of readRows(source)) {
      const problem = value instanceof RowProblem ? value : attempt(() => encode?.(value))
      if (!(problem instanceof RowProblem)) continue
      count++
      const content =
        cells instanceof RowProblem ? '' : cells.map((cell) => `${cell.column}: ${textIn(cell.value)}`).join('\n')
      yield line([place.file ?? nameOf(source), place.row, problem.message, content.slice(0, MAX_SAVED_CHARACTERS)])
    }
  }
  await writeAtomically(out, (temporary) => pipeline(lines, createWriteStream(temporary)))
  return count
}
