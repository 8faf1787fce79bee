import { quoted, RowProblem } from '../../formats/row-problem'
import { findCell, meaningOf, textOf } from './columns'
import type { Shape } from './conversation'

/** `{text}`. A row that also has a prompt or an answer does not fit, as its `text` is probably the other of the two. */
export const text: Shape = (cells) => {
  const cell = findCell(cells, 'text')
  if (!cell || cells.some(({ column }) => /^(prompt|instruction|answer)$/.test(meaningOf(column) ?? '')))
    return undefined
  if (textOf(cell).trim() === '') throw new RowProblem(`The text, ${quoted(cell.path)}, is empty.`)
  return { text: textOf(cell) }
}
