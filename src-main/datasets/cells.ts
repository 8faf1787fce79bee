/** The rows of one or several files, as named cells. */
import { basename } from 'node:path'
import type { Reading } from '../contract/dataset'
import { WhetstoneError } from '../contract/errors'
import type { Cells, ReadOptions } from './files/format'
import { describeFile, readFile } from './files/formats'
import { listDataFiles } from './files/listing'
import type { RowProblem } from './row-problem'
import { headerHints } from './shapes/shapes'

export interface DataSource extends ReadOptions, Reading {
  /** A file or a folder. */
  path: string
  /** Reads every row that has a prompt as a task. */
  asTasks?: boolean
}

/** `row` counts from 1 in its own file. `file` is its name, where there are several. */
export interface Place {
  row: number
  file?: string
}

export interface PlacedCells extends Place {
  cells: Cells | RowProblem
}

export function nameOf(source: Pick<DataSource, 'path'>): string {
  return basename(source.path)
}

export async function* readCells(source: DataSource): AsyncGenerator<PlacedCells> {
  const files = []
  for (const path of [source.path, ...(source.more_data ?? [])]) {
    for (const each of await listDataFiles(path, source.onNote)) files.push(await describeFile(each))
  }
  const hints = headerHints(source.map ?? {})
  const total = files.reduce((sum, { size }) => sum + size, 0)
  let done = 0
  for (const file of files) {
    const options = { ...source, onBytes: (bytes: number) => source.onBytes?.(done + bytes, total) }
    let row = 0
    try {
      for await (const cells of readFile(file, hints, options))
        yield files.length > 1 ? { cells, row: ++row, file: file.name } : { cells, row: ++row }
    } catch (error) {
      if (files.length === 1 || !(error instanceof WhetstoneError && error.code === 'empty_file')) throw error
      source.onNote?.(error.message)
    }
    done += file.size
  }
}
