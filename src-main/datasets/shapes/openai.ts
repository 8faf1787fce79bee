import type { Message } from '../../contract/dataset'
import { isObject, type Json, type JsonObject, parseJson } from '../../formats/json'
import { RowProblem } from '../../formats/row-problem'
import { asList, asText, findCell } from './columns'
import { conversation, roleOf, type Shape, toolCall, turnsOf } from './conversation'

function contentOf(content: Json | undefined, subject: string): string {
  if (!Array.isArray(content)) return asText(content, subject)
  const parts = content.map((part) => {
    const text = isObject(part) ? part.text : part
    if (typeof text === 'string') return text
    throw new RowProblem(`${subject} has a part that is not text, such as an image.`)
  })
  return parts.join('')
}

export function openAiMessage(turn: JsonObject, subject: string): Message {
  const message: Message = { role: roleOf(turn.role, subject), content: contentOf(turn.content, subject) }
  const reasoning = asText(turn.reasoning_content ?? turn.reasoning ?? turn.thinking, `${subject}'s reasoning`)
  if (reasoning !== '') message.reasoning_content = reasoning
  const { function_call: call } = turn
  const calls = call
    ? [typeof call === 'string' ? parseJson(call, `${subject}'s "function_call"`) : call]
    : asList(turn.tool_calls, `${subject}'s "tool_calls"`)
  if (calls.length > 0) message.tool_calls = calls.map((call) => toolCall(call, subject))
  const isContext = [turn.weight, turn.loss, turn.train].some((flag) => flag === false || Number(flag ?? 1) === 0)
  return isContext && message.role === 'assistant' ? { ...message, weight: 0 } : message
}

/** `{messages: [{role, content}], tools?}` */
export const openAi: Shape = (cells) => {
  const list = findCell(cells, 'messages', 'conversations')
  if (!list) return undefined
  const messages = turnsOf(list).map(({ turn, subject }) => openAiMessage(turn, subject))
  return conversation(messages, cells)
}
