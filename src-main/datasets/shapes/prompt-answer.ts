import { historyOf } from './alpaca'
import { findCell } from './columns'
import { conversation, exchange, type Shape } from './conversation'

/** A prompt and an answer under any of their usual names. A `context` follows the prompt, which may depend on it. */
export const promptAnswer: Shape = (cells) => {
  const prompt = findCell(cells, 'prompt', 'input')
  const answer = findCell(cells, 'answer')
  if (!prompt || !answer) return undefined
  return conversation([...historyOf(cells), ...exchange(prompt, [findCell(cells, 'context')], answer)], cells)
}
