/** How tools are described to a model and how it calls them: in its template's own syntax, or else in plain JSON. */
import type { ChatRow, Message } from '../contract/dataset'
import { isObject, type Json, spacedJson } from '../formats/json'
import { attempt } from '../formats/row-problem'

/** Renders a conversation with and without the generation prompt, as a `ChatTemplate` does. */
type Renderer = Record<'prompt' | 'whole', (chat: ChatRow) => string>

/** The syntax of a tool call: `before`, the tool's name, `between`, its arguments as JSON, and `after`. */
export interface CallShape {
  before: string
  between: string
  after: string
}

export const plainCall: CallShape = { before: '{"name": "', between: '", "arguments": ', after: '}' }

const [NAME, ARGUMENT, RESULT] = ['whetstone_tool', 'whetstone_argument', 'WhetstoneResult']

const tools = [
  {
    type: 'function',
    function: { name: NAME, description: 'A tool.', parameters: { type: 'object', properties: {} } },
  },
]
const exchange: Message[] = [
  { role: 'user', content: 'Question' },
  {
    role: 'assistant',
    content: '',
    tool_calls: [{ id: 'call00000', type: 'function', function: { name: NAME, arguments: { [ARGUMENT]: 1 } } }],
  },
  { role: 'tool', content: RESULT },
]

/** Renders a conversation that ends with a sample tool call. Returns undefined if the template drops the call. */
export function renderSampleCall(template: Renderer): string | undefined {
  const reply = attempt(() => template.whole({ messages: exchange.slice(0, 2), tools }))
  return typeof reply === 'string' && reply.includes(ARGUMENT) ? reply : undefined
}

/**
 * Infers the template's syntax for tool calls from a sample call. Returns undefined if the template drops the tool
 * definitions or the result, or does not write the arguments as JSON.
 */
export function ownCallShape(template: Renderer, endOfTurn: RegExp): CallShape | undefined {
  const whole = renderSampleCall(template)
  const prompt = attempt(() => template.prompt({ messages: exchange.slice(0, 1), tools }))
  const answered = attempt(() => template.prompt({ messages: exchange, tools }))
  if (typeof prompt !== 'string' || !prompt.includes(NAME) || !whole?.startsWith(prompt.trimEnd())) return undefined
  if (typeof answered !== 'string' || !answered.includes(RESULT)) return undefined

  const parts = new RegExp(`^(.*?)${NAME}(.*?)\\{\\s*"${ARGUMENT}":\\s*1\\s*\\}(.*)$`, 's')
  const [, before, between, rest] = parts.exec(whole.slice(prompt.trimEnd().length)) ?? []
  if (before === undefined) return undefined
  return {
    // An empty `<think>` block is not part of the call's syntax.
    before: before.replace(/^\s*<think>\s*<\/think>/, '').trimStart(),
    between: between!,
    after: rest!.split(endOfTurn)[0]!.trimEnd(),
  }
}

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
  if (message.role === 'tool') return { role: 'user', content: PLAIN_TOOLS.result + message.content }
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
  return { messages: plain.with(0, { role: 'system', content: `${plain[0].content}\n\n${offer}` }) }
}
