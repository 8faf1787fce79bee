/** Reads the rows that have a prompt and no answer, for a method whose teacher writes the missing replies. */
import type { ColumnMap } from '../../contract/dataset'
import { attempt, RowProblem } from '../../formats/row-problem'
import type { Cells } from '../files/format'
import { isBlank } from './cell'
import type { Locator } from './mapped'
import { rowReader, type RowSettings, type ShapedRow } from './row-reader'

const isUnanswered = ({ row }: ShapedRow) =>
  'task' in row && row.task.answer === undefined && row.task.prompt.at(-1)!.role !== 'assistant'

/**
 * Returns a function that reads a row as `rowReader` does, or else as a task with no answer. `earlier` is the map that an
 * earlier file was found to have, since a file of prompts alone may not show which column they are in.
 */
export function promptKeepingReader(settings: RowSettings, locate: Locator, earlier: ColumnMap | undefined) {
  const read = rowReader(settings, locate)
  // A row may leave its answer blank, or lack the column altogether.
  const promptReaders = [settings.map, ...(earlier && !settings.map ? [earlier] : [])]
    .flatMap((map) => [map, { ...map, answer: undefined }])
    .map((map) => rowReader({ ...settings, map, asTasks: true }, locate))

  return (cells: Cells): ShapedRow => {
    const usual = attempt(() => read(cells))
    if (!(usual instanceof RowProblem) && !('text' in usual.row)) return usual
    for (const readPrompt of promptReaders) {
      const found = attempt(() => readPrompt(cells))
      if (found instanceof RowProblem) continue
      if (!isUnanswered(found)) break
      return { ...found, unread: found.unread.filter(({ value }) => !isBlank(value)) }
    }
    if (usual instanceof RowProblem) throw usual
    return usual
  }
}

/** The rows of a sample that fill the most columns. Where some rows lack their answers, only these show a file's shape. */
export function fullestRows(sample: Cells[]): Cells[] {
  const counts = sample.map((cells) => cells.filter(({ value }) => !isBlank(value)).length)
  const most = Math.max(...counts)
  return sample.filter((_, row) => counts[row] === most)
}
