import { quoted, RowProblem } from '../../formats/row-problem'
import { findCell, meaningOf, textOf } from './columns'
import type { Shape } from './conversation'

/** `{text}`. Beside a prompt or an answer, it is more likely to be the other of the two. */
export const text: Shape = (cells) => {
  const cell = findCell(cells, 'text')
  if (!cell || cells.some(({ column }) => /^(prompt|instruction|answer)$/.test(meaningOf(column) ?? '')))
    return undefined
  if (textOf(cell).trim() === '') throw new RowProblem(`The text, ${quoted(cell.column)}, is empty.`)
  return { text: textOf(cell) }
}
