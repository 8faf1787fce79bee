/** Reads the rows of one or several files as lists of named cells, before any shape is applied. */
import { stat } from 'node:fs/promises'
import { basename, relative } from 'node:path'
import type { Question, Reading } from '../contract/dataset'
import { WhetstoneError } from '../contract/errors'
import type { TaskColumns } from '../contract/task'
import type { PictureFile } from '../contract/workers/reader'
import { readByClass } from './files/class-folders'
import { isHeldOut } from './files/file-names'
import type { DataFile, FileRow, HeaderHints, ReadOptions } from './files/format'
import { listDataFiles } from './files/listing'
import { describeFile, readFile } from './files/read-file'
import type { Origin } from './pictures/finder'
import { headerHints } from './shapes/shapes'

/** Where a dataset is, and the options for reading it. */
export interface DataSource extends ReadOptions, Reading {
  /** A file or a folder. */
  path: string
  /** Reads every row that has a prompt as a task. */
  asTasks?: boolean
  /** The columns that the training data was read by. A file that has them is read by them too, unless `map` is given. */
  trainedColumns?: TaskColumns | undefined
  /** Receives the header of each file that is a table: its line, or 0 for none, and its names as they are written. */
  onTable?: ((file: string, line: number, names: string[]) => void) | undefined
  /** The path of the held-out file, which is skipped if it lies in the same folder as the training files. */
  except?: string | undefined
  /** Receives each file that a sheet names as a picture. */
  onPictureFile?: ((file: PictureFile) => void) | undefined
  /** Receives the question about pictures that have yet to be fetched. Without it, that question is thrown. */
  onAddresses?: ((question: Question) => void) | undefined
}

/**
 * The location of a row. `row` counts from 1 within its file, `line` is the number that an editor shows, and `file`
 * is set only if there are several files.
 */
export interface Place {
  row: number
  line?: number
  file?: string
}

export interface PlacedCells extends Place, FileRow {
  origin?: Origin
}

export function nameOf(source: Pick<DataSource, 'path'>): string {
  return basename(source.path)
}

/**
 * Lists the files of a source. Each gets a unique name for messages: its path relative to the folder that was given, or
 * its full path if that name is taken.
 */
async function filesOf({ path, more_data = [], except, onNote }: DataSource) {
  const given = [path, ...more_data]
  const forTesting = given.filter((each) => isHeldOut(basename(each)))
  if (forTesting.length > 0 && forTesting.length < given.length)
    onNote?.(`${basename(forTesting[0]!)} is trained on with the rest. To score on it, give it as the held-out data.`)

  const files = new Map<string, DataFile & Origin>()
  for (const root of given) {
    const paths = await listDataFiles(root, onNote)
    for (const each of paths.filter((one) => one !== except || paths.length === 1)) {
      const short = relative(root, each) || basename(each)
      const name = files.has(short) ? each : short
      const isFolder = (await stat(each)).isDirectory()
      files.set(name, { ...(isFolder ? { path: each, size: 0, start: '' } : await describeFile(each)), name, isFolder })
    }
  }
  return [...files.values()]
}

function hintsFor({ map = {}, header_row: headerRow, trainedColumns }: DataSource): HeaderHints {
  const own = headerHints(map)
  if (own.mapped || !trainedColumns) return { ...own, headerRow }
  return { ...headerHints(trainedColumns), mapped: false, headerRow }
}

/** Yields each row of each file, or the reason that it cannot be parsed. An empty file among several is skipped. */
export async function* readCells(source: DataSource): AsyncGenerator<PlacedCells> {
  const files = await filesOf(source)
  const hints = hintsFor(source)
  const total = files.reduce((sum, { size }) => sum + size, 0)
  let done = 0
  for (const file of files) {
    let [row, isTable] = [0, false]
    const options: ReadOptions = {
      ...source,
      onBytes: (bytes) => source.onBytes?.(done + bytes, total),
      onHeader(line, written) {
        isTable = true
        source.onTable?.(file.name, line, written)
        source.onHeader?.(line, written)
      },
    }
    try {
      for await (const found of file.isFolder ? readByClass(file.path, source) : readFile(file, hints, options))
        yield { row: ++row, ...found, origin: file, ...(files.length > 1 && { file: file.name }) }
    } catch (error) {
      if (files.length === 1 || !(error instanceof WhetstoneError && error.code === 'empty_file')) throw error
      source.onNote?.(error.message)
    }
    if (source.header_row !== undefined && row > 0 && !isTable)
      source.onNote?.(
        `${file.name} is not a CSV file or a workbook, so the choice of a header row does not apply to it.`,
      )
    done += file.size
  }
}
