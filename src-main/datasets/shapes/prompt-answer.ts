import { quoted } from '../../formats/row-problem'
import { findCell, plainName, UnclearColumns } from './columns'
import { conversation, exchange, type Shape } from './conversation'
import { historyOf } from './history'

/**
 * A prompt and an answer under any of their usual names. A `context` column is appended to the prompt, since the
 * question may depend on it.
 */
export const promptAnswer: Shape = (cells) => {
  const prompt = findCell(cells, 'prompt', 'input')
  const answer = findCell(cells, 'answer')
  if (!prompt || !answer) return undefined
  const text = plainName(prompt.column) === 'user' && cells.find(({ column }) => /^(text|message)$/i.test(column))
  if (text) throw new UnclearColumns(`Both ${quoted(prompt.column)} and ${quoted(text.column)} could be the prompt.`)
  return conversation([...historyOf(cells), ...exchange(prompt, [findCell(cells, 'context')], answer)], cells)
}
