import { findCell } from './columns'
import { conversation, exchange, type Shape } from './conversation'
import { historyOf } from './history'

/** `{instruction, input?, output, system?, history?}`. Dolly calls the input `context`. */
export const alpaca: Shape = (cells) => {
  if (!findCell(cells, 'instruction')) return undefined
  const prompt = findCell(cells, 'prompt', 'instruction')!
  const answer = findCell(cells, 'answer')
  if (!answer) return undefined
  const details = [findCell(cells, 'input'), findCell(cells, 'context')]
  return conversation([...historyOf(cells), ...exchange(prompt, details, answer)], cells)
}
