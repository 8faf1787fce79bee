/** A conversation's tools, and the calls that it makes to them. */
import { isDeepStrictEqual } from 'node:util'
import type { ChatRow, Message } from '../../contract/dataset'
import { isObject, type Json, MAX_JSON_NESTING, parseJson } from '../../formats/json'
import { attempt, RowProblem } from '../../formats/row-problem'
import type { Cell } from './cell'
import { listOf } from './columns'

/** Returns a tool call in OpenAI's form, and adds the `{type, function}` wrapper if it is missing. */
export function toolCall(call: Json, subject: string): Json {
  const wrapped = isObject(call) && isObject(call.function) ? call : { type: 'function', function: call }
  if (isObject(wrapped.function) && typeof wrapped.function.name === 'string') return wrapped
  throw new RowProblem(`${subject} has a tool call with no name.`)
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

const fieldOf = (value: Json | undefined, key: string) =>
  isObject(value) && Object.hasOwn(value, key) ? value[key] : undefined

/** Drops the null arguments that `schema` does not declare, which come from the same padding, and calls `onDrop`. */
function declaredIn(value: Json, schema: Json | undefined, onDrop: () => void): Json {
  if (Array.isArray(value)) return value.map((item) => declaredIn(item, fieldOf(schema, 'items'), onDrop))
  const properties = fieldOf(schema, 'properties')
  if (!isObject(value) || !isObject(properties)) return value
  return Object.fromEntries(
    Object.entries(value).flatMap(([name, argument]) => {
      const declared = fieldOf(properties, name)
      if (argument !== null || declared !== undefined) return [[name, declaredIn(argument, declared, onDrop)]]
      onDrop()
      return []
    }),
  )
}

function withoutPadding(call: Json, tools: Json[], notes: string[]): Json {
  const called = fieldOf(call, 'function')
  const tool = tools
    .map((each) => fieldOf(each, 'function'))
    .find((each) => fieldOf(each, 'name') === fieldOf(called, 'name'))
  if (!isObject(call) || !isObject(called) || !tool) return call
  const given = called.arguments ?? null
  const parsed = typeof given === 'string' ? attempt(() => parseJson(given, 'It')) : given
  if (parsed instanceof RowProblem) return call

  let isPadded = false
  const schema = { properties: fieldOf(fieldOf(tool, 'parameters'), 'properties') ?? {} }
  const kept = declaredIn(parsed, schema, () => (isPadded = true))
  if (!isPadded) return call
  if (typeof given === 'string' && !isDeepStrictEqual(parsed, parseJson(given, 'It', MAX_JSON_NESTING))) {
    notes.push('A call keeps a null argument that its tool does not declare, since rewriting it would change a number.')
    return call
  }
  notes.push('Null arguments that a tool does not declare are dropped from its calls.')
  return { ...call, function: { ...called, arguments: typeof given === 'string' ? JSON.stringify(kept) : kept } }
}

/** Makes a conversation of `messages` and the tools that `cell` lists. */
export function withTools(messages: Message[], cell: Cell | undefined): ChatRow {
  const tools = listOf(cell)
    .map(withoutNulls)
    .map((tool) =>
      isObject(tool) && 'name' in tool && !('function' in tool) ? { type: 'function', function: tool } : tool,
    )
  if (!cell || tools.length === 0) return { messages }
  const unpadded = (message: Message): Message => ({
    ...message,
    tool_calls: message.tool_calls!.map((call) => withoutPadding(call, tools, cell.reads.notes)),
  })
  return { messages: messages.map((message) => (message.tool_calls ? unpadded(message) : message)), tools }
}
