import type { Message } from '../../contract/dataset'
import { RowProblem } from '../../formats/row-problem'
import type { Cells } from '../files/format'
import { limits } from '../limits'
import { asText, findCell, listOf } from './columns'
import { conversation, exchange, type Shape } from './conversation'

/** Reads the earlier turns in a `history` column, which holds `[[prompt, answer], …]`. */
export function historyOf(cells: Cells): Message[] {
  const pairs = listOf(findCell(cells, 'history'))
  if (pairs.length * 2 > limits.messages) throw new RowProblem(`It has more than ${limits.messages} messages.`)
  return pairs.flatMap((pair): Message[] => {
    if (!Array.isArray(pair) || pair.length !== 2) throw new RowProblem('Its history is not a list of pairs.')
    return [
      { role: 'user', content: asText(pair[0], 'Its history') },
      { role: 'assistant', content: asText(pair[1], 'Its history') },
    ]
  })
}

/** `{instruction, input?, output, system?, history?}`. Dolly calls the input `context`. */
export const alpaca: Shape = (cells) => {
  if (!findCell(cells, 'instruction')) return undefined
  const prompt = findCell(cells, 'prompt', 'instruction')!
  const answer = findCell(cells, 'answer')
  if (!answer) return undefined
  const details = [findCell(cells, 'input'), findCell(cells, 'context')]
  return conversation([...historyOf(cells), ...exchange(prompt, details, answer)], cells)
}
