/**
 * Copies a dataset with some of its answers changed. A CSV file or a sheet is copied as CSV, and any other file as JSON
 * Lines. The copy is for training on, so its cells are written as they were read, and not escaped for a spreadsheet.
 */
import { closeSync, copyFileSync, existsSync, mkdirSync, openSync, writeFileSync } from 'node:fs'
import { basename, dirname, join } from 'node:path'
import { isDeepStrictEqual } from 'node:util'
import { stringify } from 'csv-stringify/sync'
import type { Correction } from '../../contract/calls/datasets'
import { type ColumnMap, describeRow } from '../../contract/dataset'
import { WhetstoneError } from '../../contract/errors'
import type { PictureFile } from '../../contract/workers/reader'
import { compactJson } from '../../formats/json'
import { RowProblem } from '../../formats/row-problem'
import { nameOf, type Place } from '../cells'
import { textIn } from '../columns'
import type { FileRow } from '../files/format'
import { storedPicture } from '../files/stored-folder'
import { readHeldOut, type ReadRow, readRows } from '../rows'
import type { RowSource } from '../survey'
import { structureIn } from '../task/answers'
import { exampleOf } from '../task/examples'
import { withAnswer } from './answer-cell'

const BUFFERED_CHARACTERS = 1 << 16

/** The header of a table: its line, which is 0 if it has none, and its names as they were written. */
interface Header {
  line: number
  names: string[]
}

const record = (cells: string[]) => stringify([cells], { quoted_string: true })

/** A row that could not be parsed is kept as text, where it is rejected again. In a table, that is past the last column. */
function lineOf({ cells, text = '' }: FileRow, width: number | undefined): string {
  if (width === undefined) {
    if (cells instanceof RowProblem) return `${text.replaceAll('\n', ' ') || 'null'}\n`
    return `{${cells.map(({ column, value }) => `${JSON.stringify(column)}:${compactJson(value)}`).join(',')}}\n`
  }
  if (cells instanceof RowProblem) return record([...Array<string>(width).fill(''), text])
  return record(cells.map(({ value, fault }) => (fault ? '' : textIn(value))))
}

/** The copy of one file. */
class Copy implements Disposable {
  readonly path: string
  private readonly descriptor: number
  private buffered = ''
  private width: number | undefined

  constructor(
    folder: string,
    name: string,
    private readonly header: Header | undefined,
  ) {
    const stem = basename(name).replace(/(-corrected)?(\.\w+)?(\.gz)?$/i, '')
    this.path = join(folder, `${stem}-corrected.${header ? 'csv' : 'jsonl'}`)
    mkdirSync(dirname(this.path), { recursive: true })
    this.descriptor = openSync(this.path, 'w')
    // The header stays on its line, which `header_row` may name.
    if (header?.line) this.buffered = '\n'.repeat(header.line - 1) + record(header.names)
  }

  write(row: FileRow): void {
    if (this.header)
      this.width = Math.max(this.width ?? this.header.names.length, Array.isArray(row.cells) ? row.cells.length : 0)
    this.buffered += lineOf(row, this.width)
    if (this.buffered.length >= BUFFERED_CHARACTERS) this.flush()
  }

  keep({ reference, path }: PictureFile): void {
    const to = storedPicture(dirname(this.path), reference)
    mkdirSync(dirname(to), { recursive: true })
    if (!existsSync(to)) copyFileSync(path, to)
  }

  flush(): void {
    writeFileSync(this.descriptor, this.buffered)
    this.buffered = ''
  }

  [Symbol.dispose](): void {
    closeSync(this.descriptor)
  }
}

const answerIn = ({ value, place }: ReadRow) =>
  value instanceof RowProblem || !('messages' in value) ? undefined : exampleOf(value, place).answer

/** An answer that was an object comes back without its spaces. */
const isSame = (read: string, wanted: string) =>
  read.trim() === wanted ||
  (structureIn(read) !== undefined && isDeepStrictEqual(structureIn(read), structureIn(wanted)))

function cannotCorrect(source: RowSource, place: Place, reason: string): WhetstoneError {
  const message = `${describeRow({ ...place, file: place.file ?? nameOf(source) })} cannot be corrected here. ${reason}`
  return new WhetstoneError('bad_data', message, 'Change the row in your own file, and train on that again.')
}

const keyOf = (file: string | undefined, row: number) => `${row} ${file ?? ''}`

async function copyFiles(source: RowSource, corrections: Correction[], folder: string) {
  const pending = new Map(corrections.map((each) => [keyOf(each.place.file, each.place.row), each]))
  /** The corrections that changed something, by the index of their copy and their row in it. */
  const made = new Map<string, Correction>()
  const copies: Copy[] = []
  // Rows come a survey later than their headers, and a file's header is known by its name.
  const headers = new Map<string, Header>()
  const onTable = (file: string, line: number, names: string[]) => void headers.set(file, { line, names })
  /** The pictures of the row that is being read, which go with its copy. */
  const named: PictureFile[] = []
  const onPictureFile = (picture: PictureFile) => named.push(picture)
  let map: ColumnMap | undefined
  let [file, copy]: [string | undefined, Copy | undefined] = [undefined, undefined]
  try {
    for await (const read of readRows({ ...source, onTable, onPictureFile })) {
      const { place } = read
      if (!copy || place.file !== file) {
        copy?.flush()
        copy?.[Symbol.dispose]()
        ;[file, copy] = [place.file, undefined]
        const header = file === undefined ? [...headers.values()][0] : headers.get(file)
        copy = new Copy(join(folder, String(copies.length)), file ?? nameOf(source), header)
        copies.push(copy)
      }
      for (const picture of named.splice(0)) copy.keep(picture)
      map ??= read.survey.implied?.map
      const [correction, before] = [pending.get(keyOf(file, place.row)), answerIn(read)]
      if (!correction || !before || read.cells instanceof RowProblem) {
        copy.write(read)
        continue
      }
      pending.delete(keyOf(file, place.row))
      if (!read.columns) throw cannotCorrect(source, place, 'Its file has one message in each row.')
      if (before.tool_calls) throw cannotCorrect(source, place, 'Its answer is a call of a tool.')
      const isNew = !isSame(before.content, correction.answer)
      const cells = isNew ? withAnswer(read.cells, read.columns(), before.content, correction.answer) : read.cells
      if (!cells) throw cannotCorrect(source, place, 'Its answer is not the text of one cell.')
      if (isNew) made.set(`${copies.length - 1} ${place.row}`, correction)
      copy.write({ cells })
    }
    copy?.flush()
  } finally {
    copy?.[Symbol.dispose]()
  }
  const [missing] = pending.values()
  if (missing) throw cannotCorrect(source, missing.place, 'There is no such row with an answer.')
  return { paths: copies.map(({ path }) => path), made, map: source.map ?? map }
}

/** Writes the copies into `folder`, and reads them back to check that each corrected row now gives its new answer. */
export async function saveCorrected(given: RowSource, corrections: Correction[], folder: string) {
  // Cleaning changes what is read, and never the data.
  const uncleaned = { ...given, clean: undefined, asTasks: false }
  const copy = (source: RowSource) => copyFiles(source, corrections, folder)
  const { paths, made, map } = await (given.trainedColumns ? readHeldOut(uncleaned, copy) : copy(uncleaned))

  const counts = { rows: 0, usable: 0, corrected: made.size }
  const [path, ...more_data] = paths as [string, ...string[]]
  const copied = { ...uncleaned, path, more_data, sheet: undefined, map: given.trainedColumns ? map : given.map }
  let [index, file]: [number, string | undefined] = [-1, undefined]
  const pictures = new Map<string, PictureFile>()
  const onPictureFile = (picture: PictureFile) => pictures.set(picture.path, picture)
  for await (const read of readRows({ ...copied, onPictureFile })) {
    if (index < 0 || read.place.file !== file) [index, file] = [index + 1, read.place.file]
    counts.rows++
    if (!(read.value instanceof RowProblem)) counts.usable++
    const key = `${index} ${read.place.row}`
    if (made.has(key) && isSame(answerIn(read)?.content ?? '', made.get(key)!.answer)) made.delete(key)
  }
  const [lost] = made.values()
  if (lost)
    throw cannotCorrect(given, lost.place, 'With the new answer in its cell, the row would not give that answer.')
  return { paths, map: copied.map ?? {}, ...counts, pictures: [...pictures.values()] }
}
