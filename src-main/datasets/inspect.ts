/** Looks through a file without training on it: its columns, its usable rows, and those rows in our own shape. */
import { createWriteStream } from 'node:fs'
import { pipeline } from 'node:stream/promises'
import { type Inspection, kindOf, type Rejection } from '../contract/dataset'
import { writeAtomically } from '../formats/atomic'
import type { Encoder } from './encoder'
import { attempt, RowProblem } from './row-problem'
import { type DataSource, noUsableRows, readCells, readRows } from './rows'

const previewRows = 5
const previewCharacters = 2000
/** The list travels in one message. `rows` less `usable` is the whole count. */
const rejectionsListed = 100_000
const columnSample = { rows: 100, examples: 3, characters: 200 }

/** With an `encoder`, a row is usable only if that model can be trained on it. */
export async function inspect(source: DataSource, encoder?: Encoder): Promise<Inspection> {
  const inspection: Inspection = { kind: 'chat', rows: 0, usable: 0, rejected: [], preview: [] }
  const tokens = { total: 0, trained: 0, longest: 0 }
  const reject = (row: number, problem: RowProblem) => {
    if (inspection.rejected.length < rejectionsListed) inspection.rejected.push({ row, reason: problem.message })
  }

  for await (const { row, value } of readRows(source)) {
    inspection.rows++
    if (value instanceof RowProblem) {
      reject(row, value)
      continue
    }
    inspection.kind = kindOf(value)
    const examples = attempt(() => encoder?.encode(value).examples ?? [])
    if (examples instanceof RowProblem) {
      reject(row, examples)
      continue
    }
    if (++inspection.usable <= previewRows)
      inspection.preview.push('text' in value ? { text: value.text.slice(0, previewCharacters) } : value)
    for (const { trained } of examples) {
      tokens.total += trained.length
      tokens.trained += trained.reduce((sum, flag) => sum + flag, 0)
      tokens.longest = Math.max(tokens.longest, trained.length)
    }
  }
  return encoder ? { ...inspection, tokens } : inspection
}

export async function listColumns(source: DataSource): Promise<{ name: string; examples: string[] }[]> {
  const columns = new Map<string, { name: string; examples: string[] }>()
  let rows = 0
  for await (const cells of readCells(source)) {
    if (++rows > columnSample.rows) break
    if (cells instanceof RowProblem) continue
    const repeats = new Map<string, number>()
    for (const { column: name, value } of cells) {
      // Columns that share a name are each listed, so that a place in the list is a column's number.
      repeats.set(name, (repeats.get(name) ?? 0) + 1)
      const key = `${repeats.get(name)} ${name}`
      const column = columns.get(key) ?? { name, examples: [] }
      columns.set(key, column)
      if (value === null || value === '' || column.examples.length === columnSample.examples) continue
      column.examples.push(
        (typeof value === 'string' ? value : JSON.stringify(value)).slice(0, columnSample.characters),
      )
    }
  }
  return [...columns.values()]
}

/** Writes the usable rows as JSON Lines. */
export async function convert(source: DataSource, out: string): Promise<{ rows: number; usable: number }> {
  let [rows, usable] = [0, 0]
  async function* lines(): AsyncGenerator<string> {
    let first: Rejection | undefined
    for await (const { row, value } of readRows(source)) {
      rows = row
      if (value instanceof RowProblem) first ??= { row, reason: value.message }
      else {
        usable++
        yield `${JSON.stringify('task' in value ? value.task : value)}\n`
      }
    }
    if (usable === 0) throw noUsableRows(source, rows, [first!])
  }
  await writeAtomically(out, (temporary) => pipeline(lines, createWriteStream(temporary)))
  return { rows, usable }
}
