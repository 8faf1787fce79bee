import type { ColumnMap } from '../../contract/dataset'
import { isObject } from '../../formats/json'
import type { HeaderHints } from '../files/format'
import { alpaca } from './alpaca'
import type { Cell } from './cell'
import { chat } from './chat'
import { meaningOf, plainName, threadColumns } from './columns'
import { completion } from './completion'
import type { Shape } from './conversation'
import { labelled } from './labelled'
import { isColumnNumber, partsOf } from './mapped'
import { pairs } from './pairs'
import { promptAnswer } from './prompt-answer'
import { text } from './text'

/**
 * The table of shapes. The first that fits a row reads it. Preference pairs and labelled replies come first, because
 * their rows would also fit the later shapes, which would then train on bad answers.
 */
const shapes: Shape[] = [pairs, labelled, chat, completion, alpaca, promptAnswer, text]

/** OpenAI's preference format nests the prompt's messages and tools under `input`. This lifts them into columns. */
function flattenInput(cells: Cell[]): Cell[] {
  return cells.flatMap((cell) =>
    cell.column === 'input' && isObject(cell.peek) && 'messages' in cell.peek
      ? cell.reads.keysOf(cell, cell.peek)
      : cell,
  )
}

/** Reads a row with the first shape that fits it. What the other shapes looked at does not count as used. */
export const detected: Shape = (given) => {
  const cells = flattenInput(given)
  for (const shape of shapes) {
    const row = cells[0]?.reads.tentatively(() => shape(cells))
    if (row) return row
  }
  return undefined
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
