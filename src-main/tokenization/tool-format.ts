/** Finds out how a chat template writes tools, calls and results, by rendering a sample, and makes up for its gaps. */
import type { ChatRow, Message } from '../contract/dataset'
import { isObject, type Json } from '../formats/json'
import { attempt } from '../formats/row-problem'
import { readArguments } from './calls/read-arguments'
import { CALL_SYNTAXES } from './calls/registry'
import type { CallShape, CallSyntax } from './calls/syntax'

/** Renders a conversation with and without the generation prompt, as a `ChatTemplate` does. */
interface Renderer extends Record<'prompt' | 'whole', (chat: ChatRow) => string> {
  /** What the last message adds to the prompt, without any empty block of reasoning. */
  answer(chat: ChatRow): string | undefined
}

const [NAME, ARGUMENT, RESULT] = ['whetstone_tool', 'whetstone_argument', 'WhetstoneResult']
/** Its quote shows whether a template escapes strings. */
const VALUE = "it's"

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
    tool_calls: [{ id: 'call00000', type: 'function', function: { name: NAME, arguments: { [ARGUMENT]: VALUE } } }],
  },
  { role: 'tool', content: RESULT },
]

/** Renders a conversation that ends with a sample tool call. Returns undefined if the template drops the call. */
export function renderSampleCall(template: Renderer): string | undefined {
  const reply = attempt(() => template.whole({ messages: exchange.slice(0, 2), tools }))
  return typeof reply === 'string' && reply.includes(ARGUMENT) ? reply : undefined
}

/** Cuts a sample call into its parts, if it is in the given syntax. */
function shapeIn(call: string, { marker = '', standIn: _standIn, ...syntax }: CallSyntax): CallShape | undefined {
  const name = call.indexOf(NAME)
  if (name < 0 || !call.includes(marker)) return undefined
  for (let at = call.indexOf(ARGUMENT); at >= name + NAME.length; at--) {
    const [values, rest] = readArguments(call.slice(at), syntax.notation) ?? []
    if (values?.[ARGUMENT] !== VALUE) continue
    const between = call.slice(name + NAME.length, at)
    // With no closing bracket, the white space after the last argument is a part of that argument.
    const after = (syntax.notation?.brackets[1] === '' ? rest!.trimStart() : rest!).trimEnd()
    return { before: call.slice(0, name).trimStart(), between, after, ...syntax }
  }
  return undefined
}

/**
 * Infers the template's syntax for tool calls from a sample call. Returns undefined if the template drops the tool
 * definitions or the result, or writes the arguments in no known way. A legacy run takes only a call that is in JSON
 * and directly follows the prompt.
 */
export function ownCallShape(template: Renderer, endOfTurn: RegExp, isLegacy = false): CallShape | undefined {
  const prompt = attempt(() => template.prompt({ messages: exchange.slice(0, 1), tools }))
  const reply = attempt(() => template.answer({ messages: exchange.slice(0, 2), tools }))
  const answered = attempt(() => template.prompt({ messages: exchange, tools }))
  if (typeof prompt !== 'string' || !prompt.includes(NAME) || typeof reply !== 'string') return undefined
  if (typeof answered !== 'string' || !answered.includes(RESULT)) return undefined
  const call = reply.split(endOfTurn)[0]!
  const shape = CALL_SYNTAXES.map((syntax) => shapeIn(call, syntax)).find(Boolean)
  return isLegacy && (shape?.notation || !renderSampleCall(template)?.startsWith(prompt.trimEnd())) ? undefined : shape
}

/** Phi-4-mini's template ignores `tools`, and reads them as JSON text from a field of the system message. */
export function toolsInSystemMessage(source: string): string {
  if (!source.includes("'<|tool|>' + message['tools']")) return ''
  return `
{%- if tools %}
  {%- set whetstone = namespace(functions=[], system=messages[0].role == 'system') %}
  {%- for tool in tools %}{% set whetstone.functions = whetstone.functions + [tool['function']] %}{% endfor %}
  {%- set whetstone_system = messages[0].content if whetstone.system else '' %}
  {%- set whetstone_rest = messages[1:] if whetstone.system else messages %}
  {%- set messages = [{ 'role': 'system', 'content': whetstone_system, 'tools': whetstone.functions | tojson }] + whetstone_rest %}
{%- endif %}`
}

/**
 * For a template that lists tools and ignores calls, returns a Jinja preamble that moves each message's calls into its
 * text, in the model's own syntax. It is empty if the template gives no sign of that syntax.
 */
export function callsInContent(template: Renderer): string {
  const prompt = attempt(() => template.prompt({ messages: exchange.slice(0, 1), tools }))
  const listsTools = typeof prompt === 'string' && prompt.includes(NAME)
  const standIn = listsTools && CALL_SYNTAXES.find(({ standIn }) => standIn && prompt.includes(standIn.sign))?.standIn
  if (!standIn) return ''
  return String.raw`
{%- macro whetstone_calls(calls) %}${standIn.writer}
{%- endmacro %}
{%- set whetstone = namespace(messages=[]) %}
{%- for message in messages %}
  {%- if message.tool_calls %}
    {%- set text = (message.content + '\n' if message.content else '') + whetstone_calls(message.tool_calls) %}
    {%- set whetstone.messages = whetstone.messages + [{ 'role': message.role, 'content': text }] %}
  {%- else %}
    {%- set whetstone.messages = whetstone.messages + [message] %}
  {%- endif %}
{%- endfor %}
{%- set messages = whetstone.messages %}`
}

/**
 * Gives each tool's result the id of the call that it answers, as a request to a server does. Results are in the order
 * of their calls.
 */
export function withCallIds(messages: Message[]): (Message & { tool_call_id?: Json })[] {
  let waiting: Json[] = []
  return messages.map((message) => {
    if (message.role === 'tool' && waiting.length > 0) return { ...message, tool_call_id: waiting.shift()! }
    if (!message.tool_calls) return message
    const tool_calls = message.tool_calls.filter(isObject).map((call, index) => ({ ...call, id: `call${index}` }))
    waiting = tool_calls.map(({ id }) => id)
    return { ...message, tool_calls }
  })
}

/** Whether a template finds the name of a result's tool by the id of its call, as Gemma 4's does. */
export function namesResultsById(template: Renderer): boolean {
  const [plain, linked] = [exchange, withCallIds(exchange)].map((messages) => {
    const text = attempt(() => template.prompt({ messages, tools }))
    return typeof text === 'string' ? text.split(NAME).length : 0
  })
  return linked! > plain!
}

/** Whether a template fails on a tool that has no description, as gpt-oss's does. */
export function requiresDescriptions(template: Renderer): boolean {
  const bare = tools.map(({ type, function: { name, parameters } }) => ({ type, function: { name, parameters } }))
  const renders = (tools: Json[]) =>
    typeof attempt(() => template.prompt({ messages: [exchange[0]!], tools })) === 'string'
  return !renders(bare) && renders(tools)
}

/** Gives a tool that has no description an empty one, as llama-server does. */
export function withDescription(tool: Json): Json {
  if (!isObject(tool) || !isObject(tool.function)) return tool
  return { ...tool, function: { ...tool.function, description: tool.function.description ?? '' } }
}
