import { type ColumnMap, type DataRow, RowField } from '../../contract/dataset'
import { isObject } from '../../formats/json'
import type { Cells, HeaderHints } from '../files/format'
import { cellsOf } from '../files/json-value'
import { alpaca } from './alpaca'
import { meaningOf, plainName, threadColumns, UnclearColumns } from './columns'
import type { Shape } from './conversation'
import { labelled } from './labelled'
import { isColumnNumber, mapped, partsOf } from './mapped'
import { openAi } from './openai'
import { pairs } from './pairs'
import { promptAnswer } from './prompt-answer'
import { shareGpt } from './sharegpt'
import { anyTask } from './tasks'
import { text } from './text'

/**
 * The table of shapes. The first that fits a row reads it. Preference pairs and labelled replies come first, because
 * their rows would also fit the later shapes, which would then train on bad answers.
 */
const shapes: Shape[] = [pairs, labelled, shareGpt, openAi, alpaca, promptAnswer, text]

/** OpenAI's preference format nests the prompt's messages and tools under `input`. This lifts them into columns. */
function flattenInput(cells: Cells): Cells {
  return cells.flatMap((cell) =>
    cell.column === 'input' && isObject(cell.value) && 'messages' in cell.value ? cellsOf(cell.value) : cell,
  )
}

const detected: Shape = (given) => {
  const cells = flattenInput(given)
  for (const shape of shapes) {
    const row = shape(cells)
    if (row) return row
  }
  return undefined
}

/**
 * Returns the function that converts the rows of one file. The shape is detected for each row separately, since the
 * rows of a JSON file may have different keys.
 */
export function rowReader(map: ColumnMap, asTasks = false): (cells: Cells) => DataRow {
  const byName = asTasks ? anyTask : detected
  const shape = RowField.options.some((field) => map[field] !== undefined) ? mapped(map, byName, asTasks) : byName
  return (cells) => {
    const row = shape(cells)
    if (!row && asTasks) throw new UnclearColumns('No column is named like a prompt.')
    if (!row) throw new UnclearColumns('No pair of columns is named like a prompt and its answer.')
    return row
  }
}

export function headerHints(map: ColumnMap): HeaderHints {
  const chosen = Object.values(map).flatMap((column) => (column === undefined ? [] : partsOf(column)))
  const names = chosen.filter((column) => !isColumnNumber(column)).map((column) => plainName(String(column)))
  return {
    isExpected: (name) =>
      meaningOf(name) !== undefined || [...names, ...threadColumns.conversation, 'role'].includes(plainName(name)),
    byNumber: chosen.length > 0 && names.length === 0,
    mapped: chosen.length > 0,
  }
}
