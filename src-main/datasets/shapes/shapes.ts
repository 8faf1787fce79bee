import type { ChatRow, ColumnMap } from '../../contract/dataset'
import type { Cells, HeaderHints } from '../files/format'
import { quoted } from '../row-problem'
import { alpaca } from './alpaca'
import { findCell, meaningOf, plainName, UnclearColumns } from './columns'
import type { Shape } from './conversation'
import { isColumnNumber, mapped } from './mapped'
import { openAi } from './openai'
import { promptAnswer } from './prompt-answer'
import { shareGpt } from './sharegpt'

/** The first that fits a row reads it. */
const shapes: Shape[] = [shareGpt, openAi, alpaca, promptAnswer]

/** Such rows hold answers that the model should learn to avoid. */
function refuseJudgedAnswers(cells: Cells): void {
  const rejected = findCell(cells, 'rejected')
  if (rejected) throw new UnclearColumns(`${quoted(rejected.column)} marks preference pairs, not examples to follow.`)
  const label = findCell(cells, 'label')
  if (label && typeof label.value !== 'object' && /^(true|false|0|1)$/i.test(String(label.value))) {
    throw new UnclearColumns(`${quoted(label.column)} may mark some answers as bad ones, not examples to follow.`)
  }
}

const detected: Shape = (cells) => {
  refuseJudgedAnswers(cells)
  for (const shape of shapes) {
    const row = shape(cells)
    if (row) return row
  }
  return undefined
}

/** Reads the rows of one file. Each is judged by its own columns, since those of JSON rows may differ. */
export function rowReader(map: ColumnMap): (cells: Cells) => ChatRow {
  const shape = Object.values(map).some((column) => column !== undefined) ? mapped(map, detected) : detected
  return (cells) => {
    const row = shape(cells)
    if (!row) throw new UnclearColumns('No pair of columns is named like a prompt and its answer.')
    return row
  }
}

export function headerHints(map: ColumnMap): HeaderHints {
  const chosen = Object.values(map).filter((column) => column !== undefined)
  const names = chosen.filter((column) => !isColumnNumber(column)).map((column) => plainName(String(column)))
  return {
    isExpected: (name) => meaningOf(name) !== undefined || names.includes(plainName(name)),
    byNumber: chosen.length > 0 && names.length === 0,
  }
}
