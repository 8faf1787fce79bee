/** Converts OpenAI's messages to Whetstone's. */
import { z } from 'zod'
import type { Message } from '../../contract/dataset'
import { fromParts } from '../../contract/picture'
import { invalidValue, quoted } from './errors'
import { fields, listOr, onlyNeutral, unsupported, withoutNulls } from './fields'
import { ImageUrl, type Received, type SentPicture } from './pictures'

const Part = withoutNulls(
  z.discriminatedUnion(
    'type',
    [
      z.strictObject({ type: z.literal('text'), text: z.string() }),
      z.strictObject({ type: z.literal('image_url'), image_url: ImageUrl }),
    ],
    'Only parts of the types "text" and "image_url" are supported',
  ),
)

const Content = listOr(z.array(Part), (text) => ({ type: 'text', text }))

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

const pictureParam = (message: number, part: number) => `messages[${message}].content[${part}].image_url`

export function sentPictures(messages: WireMessage[]): SentPicture[] {
  return messages.flatMap(({ role, content = [] }, index) =>
    content.flatMap((part, place) => {
      if (part.type === 'text') return []
      const param = pictureParam(index, place)
      if (role === 'user' || role === 'tool') return { param, ...part.image_url }
      throw invalidValue(param, `"${param}" is supported only in a message of the role "user" or "tool".`)
    }),
  )
}

/** Parts of text that follow each other are joined by a line break. */
function contentOf({ content = [] }: WireMessage, index: number, pictures: Received) {
  return fromParts(
    content.map((part, place) =>
      part.type === 'text'
        ? (content[place - 1]?.type === 'text' ? '\n' : '') + part.text
        : pictures.get(pictureParam(index, place))!,
    ),
  )
}

function toMessage(message: WireMessage, index: number, pictures: Received): Message {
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
    ...contentOf(message, index, pictures),
    ...(reasoning_content && { reasoning_content }),
    ...(calls.length > 0 && { tool_calls: calls }),
  }
}

/**
 * A chat template shows no ids, so the model pairs calls and results by their order. Clients may send the results in
 * any order, and this puts them in that of the calls.
 */
export function toMessages(given: WireMessage[], pictures: Received): Message[] {
  const converted = given.map((message, index) => toMessage(message, index, pictures))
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
