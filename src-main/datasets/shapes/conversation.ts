/** What the shapes share: role names, and the checks that every conversation passes. */
import { type ChatRow, type DataRow, type Message, trainedReplies } from '../../contract/dataset'
import { isObject, type Json, type JsonObject } from '../../formats/json'
import { quoted, RowProblem } from '../../formats/row-problem'
import type { Cells } from '../files/format'
import { limits } from '../limits'
import { asText, type Cell, findCell, listOf, plainName, textOf } from './columns'

/**
 * A shape is one layout of columns, such as Alpaca's or ShareGPT's. It converts a row's cells to a `DataRow`, or
 * returns undefined if the columns are of another shape. It throws a `RowProblem` for a bad row of its own shape.
 */
export type Shape = (cells: Cells) => DataRow | undefined

const roleNames: Record<Message['role'], string[]> = {
  system: ['system', 'developer'],
  user: ['user', 'human', 'prompter', 'customer', 'client', 'requester', 'enduser', 'visitor'],
  assistant: [
    'assistant',
    'gpt',
    'chatgpt',
    'bot',
    'model',
    'ai',
    'bing',
    'bard',
    'agent',
    'support',
    'operator',
    'staff',
  ],
  tool: ['tool', 'observation', 'function', 'functionresponse', 'toolresponse', 'ipython'],
}

export function knownRole(name: string): Message['role'] | undefined {
  return (Object.keys(roleNames) as Message['role'][]).find((role) => roleNames[role].includes(plainName(name)))
}

export function roleOf(name: Json | undefined, subject: string): Message['role'] {
  const text = asText(name, `The role of ${subject.toLowerCase()}`)
  if (text === '') throw new RowProblem(`${subject} has no role.`)
  const role = knownRole(text)
  if (role) return role
  throw new RowProblem(`${subject} has the role ${quoted(text)}, which is not system, user, assistant or tool.`)
}

const EXCHANGE_KEYS = [
  ['human', 'assistant'],
  ['user', 'assistant'],
  ['human', 'gpt'],
  ['input', 'output'],
] as const

/**
 * Returns each item of a list of messages with its keys in lower case. `subject` names it in errors, as "Message 3".
 */
export function turnsOf(cell: Cell): { turn: JsonObject; subject: string }[] {
  const list = listOf(cell)
  if (list.length > limits.messages) throw new RowProblem(`It has more than ${limits.messages} messages.`)
  return list.flatMap((item, index) => {
    const subject = `Message ${index + 1}`
    if (!isObject(item)) throw new RowProblem(`${subject} is not an object with a role and a text.`)
    const turn = Object.fromEntries(Object.entries(item).map(([key, value]) => [key.toLowerCase(), value]))
    // Some datasets put a whole exchange in each item, such as `{human, assistant}`.
    const sides = EXCHANGE_KEYS.find((keys) => keys.every((key) => key in turn))
    if (!sides || 'role' in turn || 'from' in turn) return { turn, subject }
    const said = (role: string, key: string) => ({ turn: { role, content: turn[key] ?? null }, subject })
    return [...(turn.system ? [said('system', 'system')] : []), said('user', sides[0]), said('assistant', sides[1])]
  })
}

function isEmpty({ content, tool_calls }: Message): boolean {
  return content.trim() === '' && tool_calls === undefined
}

/**
 * Drops null fields from a tool's schema. Parquet gives each tool the parameters of all the others as nulls, and they
 * survive a conversion to JSON. A null `default` or `const` is a real value, and stays.
 */
function withoutNulls(value: Json): Json {
  if (!isObject(value)) return Array.isArray(value) ? value.map(withoutNulls) : value
  const kept = Object.entries(value).filter(([key, field]) => field !== null || key === 'default' || key === 'const')
  return Object.fromEntries(kept.map(([key, field]) => [key, withoutNulls(field)]))
}

/** Adds the row's system prompt and tools to its messages, and checks that there is something to learn. */
export function conversation(turns: Message[], cells: Cells, system = findCell(cells, 'system')): ChatRow {
  const empty = turns.findIndex((turn) => (turn.role === 'user' || turn.role === 'assistant') && isEmpty(turn))
  if (empty >= 0) throw new RowProblem(`Message ${empty + 1}, from the ${turns[empty]!.role}, is empty.`)
  if (trainedReplies(turns).length === 0)
    throw new RowProblem(
      turns.some(({ weight }) => weight === 0)
        ? 'Every reply is marked as not to be trained.'
        : 'It has no reply from the assistant to a user.',
    )

  const messages = turns.filter((turn) => turn.role !== 'system' || !isEmpty(turn))
  const instructions = textOf(system)
  if (instructions.trim() !== '') {
    if (messages[0]!.role !== 'system') messages.unshift({ role: 'system', content: instructions })
    else if (messages[0]!.content !== instructions) throw new RowProblem('It has two different system prompts.')
  }

  const tools = listOf(findCell(cells, 'tools'))
    .map(withoutNulls)
    .map((tool) =>
      isObject(tool) && 'name' in tool && !('function' in tool) ? { type: 'function', function: tool } : tool,
    )
  return tools.length > 0 ? { messages, tools } : { messages }
}

/** Builds a user message from a prompt cell, followed by each cell of `details` after a blank line. */
export function userMessage(prompt: Cell, details: (Cell | undefined)[]): Message {
  const parts = [prompt, ...details].map(textOf).filter((part) => part.trim() !== '')
  if (parts.length === 0) throw new RowProblem(`The prompt, ${quoted(prompt.column)}, is empty.`)
  return { role: 'user', content: parts.join('\n\n') }
}

/** One prompt and its answer. */
export function exchange(prompt: Cell, details: (Cell | undefined)[], answer: Cell, reasoning?: Cell): Message[] {
  const question = userMessage(prompt, details)
  if (textOf(answer).trim() === '') throw new RowProblem(`The answer, ${quoted(answer.column)}, is empty.`)
  const reasoning_content = textOf(reasoning)
  return [
    question,
    { role: 'assistant', content: textOf(answer), ...(reasoning_content.trim() && { reasoning_content }) },
  ]
}

/** Returns a tool call in OpenAI's form, and adds the `{type, function}` wrapper if it is missing. */
export function toolCall(call: Json, subject: string): Json {
  const wrapped = isObject(call) && isObject(call.function) ? call : { type: 'function', function: call }
  if (isObject(wrapped.function) && typeof wrapped.function.name === 'string') return wrapped
  throw new RowProblem(`${subject} has a tool call with no name.`)
}
