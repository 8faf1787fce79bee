import type { Message } from '../../contract/dataset'
import { findCell } from './columns'
import { conversation, type Shape } from './conversation'
import { isMessage, messagesOf } from './messages'
import { promptOf } from './turns'

/** TRL's `{prompt, completion}`, where the completion is messages. Replies inside the prompt are only context. */
export const completion: Shape = (cells) => {
  const answer = findCell(cells, 'answer')
  const items = answer ? [answer.peek].flat() : []
  const prompt = items.some(isMessage) ? promptOf(cells) : undefined
  if (!prompt) return undefined
  const context = prompt.map((turn): Message => (turn.role === 'assistant' ? { ...turn, weight: 0 } : turn))
  return conversation([...context, ...messagesOf(answer!, items)], cells)
}
