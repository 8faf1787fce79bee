import type { Message } from '../../contract/dataset'
import { type JsonObject, parseJson } from '../../formats/json'
import { asText, findCell, plainName } from './columns'
import { conversation, type Shape, toolCall, turnsOf } from './conversation'
import { openAiMessage } from './openai'

export function shareGptMessage(turn: JsonObject, subject: string): Message {
  const { from = null, value = turn.text ?? turn.content ?? null } = turn
  if (!['functioncall', 'toolcall'].includes(plainName(asText(from, subject)))) {
    return openAiMessage({ ...turn, role: from, content: value }, subject)
  }
  const calls = typeof value === 'string' ? parseJson(value, `${subject}'s tool call`) : value
  const tool_calls = (Array.isArray(calls) ? calls : [calls]).map((call) => toolCall(call, subject))
  return { role: 'assistant', content: '', ...(tool_calls.length > 0 && { tool_calls }) }
}

/**
 * `{conversations: [{from, value}], system?, tools?}`. The list may also be named `messages` or `items`: the `from` key
 * is what identifies this shape.
 */
export const shareGpt: Shape = (cells) => {
  const list =
    findCell(cells, 'messages', 'conversations') ??
    cells.find(({ column, value }) => column === 'items' && Array.isArray(value))
  const turns = list ? turnsOf(list) : []
  if (!turns.some(({ turn }) => 'from' in turn)) return undefined
  const messages = turns.map(({ turn, subject }) => shareGptMessage(turn, subject))
  return conversation(messages, cells)
}
