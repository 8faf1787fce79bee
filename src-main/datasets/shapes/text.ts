import { quoted, RowProblem } from '../row-problem'
import { findCell, textOf } from './columns'
import type { Shape } from './conversation'

/** `{text}` */
export const text: Shape = (cells) => {
  const cell = findCell(cells, 'text')
  if (!cell) return undefined
  if (textOf(cell).trim() === '') throw new RowProblem(`The text, ${quoted(cell.column)}, is empty.`)
  return { text: textOf(cell) }
}
