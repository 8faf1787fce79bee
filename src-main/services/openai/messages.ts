/** Converts OpenAI's messages to Whetstone's. */
import { z } from 'zod'
import type { Message } from '../../contract/dataset'
import { invalidValue, quoted } from './errors'
import { fields, listOr, onlyNeutral, unsupported } from './fields'

const TextPart = fields({ type: z.literal('text', 'Only parts of the type "text" are supported'), text: z.string() })

const Content = listOr(z.array(TextPart), (text) => ({ type: 'text', text })).transform((parts) =>
  parts.map(({ text }) => text).join('\n'),
)

/** A field that the clients' helpers add to a reply, and that repeats another. It comes back with the conversation. */
const derived = z.unknown().optional()

const Call = fields({
  id: z.string(),
  type: z.literal('function').default('function'),
  function: fields({ name: z.string(), arguments: z.string(), parsed_arguments: derived }),
  index: derived,
})

export const WireMessage = fields({
  role: z.enum(['system', 'developer', 'user', 'assistant', 'tool']),
  content: Content.optional(),
  reasoning_content: z.string().optional(),
  tool_calls: z.array(Call).optional(),
  tool_call_id: z.string().optional(),
  name: z.string().optional(),
  parsed: derived,
  annotations: onlyNeutral([]),
  refusal: onlyNeutral(),
  audio: onlyNeutral(),
  function_call: unsupported('Use "tool_calls".'),
})
type WireMessage = z.output<typeof WireMessage>

/** The one role that may have each of these fields. A tool's `name` only repeats the name in its call. */
const owners = { tool_calls: 'assistant', reasoning_content: 'assistant', tool_call_id: 'tool', name: 'tool' } as const

function toMessage(message: WireMessage, index: number): Message {
  const { role, content, reasoning_content, tool_calls = [] } = message
  for (const [field, owner] of Object.entries(owners)) {
    const param = `messages[${index}].${field}`
    if (field in message && role !== owner)
      throw invalidValue(param, `"${param}" is supported only in a message of the role "${owner}". Leave it out.`)
  }
  if (content === undefined && role !== 'assistant')
    throw invalidValue(`messages[${index}].content`, `"messages[${index}].content" is required.`)
  const calls = tool_calls.map(({ id, type, function: called }) => ({
    id,
    type,
    function: { name: called.name, arguments: called.arguments },
  }))
  return {
    role: role === 'developer' ? 'system' : role,
    content: content ?? '',
    ...(reasoning_content && { reasoning_content }),
    ...(calls.length > 0 && { tool_calls: calls }),
  }
}

/**
 * A chat template shows no ids, so the model pairs calls and results by their order. Clients may send the results in
 * any order, and this puts them in that of the calls.
 */
export function toMessages(given: WireMessage[]): Message[] {
  const converted = given.map(toMessage)
  const messages: Message[] = []
  for (let index = 0; index < given.length; index++) {
    const { role, tool_calls = [] } = given[index]!
    if (role === 'tool') {
      const param = `messages[${index}].tool_call_id`
      throw invalidValue(param, `"${param}" must be the id of an unanswered call in the assistant's message before it.`)
    }
    messages.push(converted[index]!)
    const following = given.slice(index + 1, index + 1 + tool_calls.length)
    const results = new Map(following.map(({ tool_call_id }, offset) => [tool_call_id, converted[index + 1 + offset]!]))
    for (const { id } of tool_calls) {
      const result = results.get(id)
      const param = `messages[${index}].tool_calls`
      if (!result) throw invalidValue(param, `The call ${quoted(id)} must be followed by a message with its result.`)
      results.delete(id)
      messages.push(result)
    }
    index += tool_calls.length
  }
  return messages
}
