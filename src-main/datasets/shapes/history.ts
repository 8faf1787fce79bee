import type { Message } from '../../contract/dataset'
import { RowProblem } from '../../formats/row-problem'
import type { Cell } from './cell'
import { asText, findCell, listOf } from './columns'
import { checkLength, isMessage, messagesOf } from './messages'

/** Reads the earlier turns in a `history` column, which holds `[[prompt, answer], …]` or a list of messages. */
export function historyOf(cells: Cell[]): Message[] {
  const cell = findCell(cells, 'history')
  const items = listOf(cell)
  if (cell && items.some(isMessage)) return messagesOf(cell, items)
  checkLength(2 * items.length)
  return items.flatMap((pair): Message[] => {
    if (!Array.isArray(pair) || pair.length !== 2) throw new RowProblem('Its history is not a list of pairs.')
    return [
      { role: 'user', content: asText(pair[0], 'Its history') },
      { role: 'assistant', content: asText(pair[1], 'Its history') },
    ]
  })
}
