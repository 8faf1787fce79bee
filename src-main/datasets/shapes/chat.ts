import { findCell } from './columns'
import { conversation, type Shape } from './conversation'
import { isMessage, messagesOf } from './messages'

/** `{messages: [{role, content}], tools?}`, or ShareGPT's `{conversations: [{from, value}]}`, also called `items`. */
export const chat: Shape = (cells) => {
  const list =
    findCell(cells, 'messages', 'conversations') ??
    cells.find(({ column, peek }) => column === 'items' && Array.isArray(peek) && peek.some(isMessage))
  return list && conversation(messagesOf(list), cells)
}
