/** Tools, calls and results as plain text, for a model whose template has no syntax for them. */
import type { ChatRow, Message } from '../contract/dataset'
import { fromParts, partsOf } from '../contract/picture'
import { isObject, type Json, spacedJson } from '../formats/json'
import type { CallShape } from './calls/syntax'

export const plainCall: CallShape = { before: '{"name": "', between: '", "arguments": ', after: '}' }

/** The `function` of a tool or of a call. */
export const functionOf = (wrapped: Json) => (isObject(wrapped) && isObject(wrapped.function) ? wrapped.function : {})

/**
 * Writes a parameter as in a function signature, which takes half the tokens of a JSON schema. The schema is written
 * out only if it has more than a type and a description.
 */
function describeParameter(name: string, schema: Json, required: boolean): string {
  const { description, title: _title, ...rest } = isObject(schema) ? schema : {}
  const type = Object.keys(rest).join() === 'type' && typeof rest.type === 'string' ? rest.type : spacedJson(rest)
  return `${name}${required ? '' : '?'}: ${type}${typeof description === 'string' ? ` (${description})` : ''}`
}

export function describeTool(tool: Json): string {
  const { name, description, parameters } = functionOf(tool)
  if (typeof name !== 'string') return spacedJson(tool)
  const { properties, required } = isObject(parameters) ? parameters : {}
  const listed = Object.entries(isObject(properties) ? properties : {}).map(([key, schema]) =>
    describeParameter(key, schema, Array.isArray(required) && required.includes(key)),
  )
  return `${name}(${listed.join(', ')})${typeof description === 'string' && description ? `: ${description}` : ''}`
}

/**
 * The words around tools that are written as plain text. Do not change them: existing adapters were trained on them.
 */
export const PLAIN_TOOLS = {
  heading: 'Tools:',
  instruction: 'To call one, reply with {"name": ..., "arguments": {...}} alone. Otherwise reply with your answer.',
  result: 'Tool result: ',
}

function plainMessage({ tool_calls = [], ...message }: Message): Message {
  if (message.role === 'tool') return { role: 'user', ...fromParts([PLAIN_TOOLS.result, ...partsOf(message)]) }
  const calls = tool_calls
    .map(functionOf)
    .map((call) => spacedJson({ name: call.name!, arguments: call.arguments ?? {} }))
  return { ...message, content: [message.content, ...calls].filter(Boolean).join('\n') }
}

/**
 * Rewrites a conversation with its tools, calls and results as plain text. An export does the same in Jinja, with
 * `TOOLS_AS_PLAIN_TEXT`.
 */
export function withPlainTools({ messages, tools }: ChatRow): ChatRow {
  const plain = messages.map(plainMessage)
  if (!tools?.length) return { messages: plain }
  const offer = [PLAIN_TOOLS.heading, ...tools.map(describeTool), PLAIN_TOOLS.instruction].join('\n')
  if (plain[0]?.role !== 'system') return { messages: [{ role: 'system', content: offer }, ...plain] }
  return { messages: plain.with(0, { role: 'system', ...fromParts([...partsOf(plain[0]), `\n\n${offer}`]) }) }
}
