/** Reads lists of messages: OpenAI's `{role, content}`, ShareGPT's `{from, value}`, and whole exchanges. */
import type { Message } from '../../contract/dataset'
import { fromParts, partsOf, type Picture } from '../../contract/picture'
import { compactJson, isObject, type Json, parseJson } from '../../formats/json'
import { attempt, quoted, RowProblem } from '../../formats/row-problem'
import { limits } from '../limits'
import { REFERENCE_KEYS, referencesIn, unloaded } from '../pictures/references'
import { type Cell, isBlank, takeKey } from './cell'
import { asList, asText, listOf, plainName } from './columns'
import { roleOf } from './conversation'
import { toolCall } from './tools'

type Said = Pick<Message, 'content' | 'reasoning_content' | 'pictures'>

const EXCHANGE_KEYS = [
  ['human', 'assistant'],
  ['user', 'assistant'],
  ['human', 'gpt'],
  ['input', 'output'],
] as const
const CALL_ROLES = ['functioncall', 'toolcall', 'toolcalls']
const REASONING_PART = /^(reasoning|thinking|think|thought|analysis)(_text|_content)?$/i
/** The keys that say whether a message is trained. torchtune's `masked` says the opposite. */
const TRAINING_FLAGS = ['weight', 'loss', 'train', 'training', 'trainable', 'masked']

/** Reads a yes or a no, and returns undefined for any other value. */
export function flagIn(value: Json | undefined): boolean | undefined {
  const text = typeof value === 'object' ? '' : String(value).trim()
  return /^(true|yes|1(\.0+)?)$/i.test(text) ? true : /^(false|no|0(\.0+)?)$/i.test(text) ? false : undefined
}

/** Axolotl's `train_detail` marks spans of a message. It can be honoured only if no span is to be trained. */
const masksWhole = (spans: Json) =>
  Array.isArray(spans) && spans.every((span) => isObject(span) && flagIn(span.train) === false)

/** Whether a message is marked as not to be trained. A mark that cannot be honoured is left unread. */
function isContext(keys: Cell[], role: Message['role']): boolean {
  let isMarked = false
  for (const cell of keys) {
    const { column, peek } = cell
    if (column !== 'train_detail' && !TRAINING_FLAGS.includes(column)) continue
    const flag = column === 'train_detail' ? undefined : flagIn(peek)
    const isOff = column === 'train_detail' ? !isBlank(peek) && masksWhole(peek) : flag === (column === 'masked')
    if (isOff || isBlank(peek) || (flag !== undefined && role === 'assistant')) cell.use()
    isMarked ||= isOff
  }
  return isMarked && role === 'assistant'
}

const PICTURE_PART = /^(input_)?image(_url)?$/i

/** The pictures of a part. One that names none marks the place of the next in the row's column of pictures. */
function picturesOfPart(keys: Cell[]): Picture[] {
  takeKey(
    keys.filter(({ peek }) => isBlank(peek)),
    'text',
  )
  const cell = takeKey(keys, ...REFERENCE_KEYS)
  // The keys beside an address, such as `detail`, are left unread.
  const isWrapped = cell && isObject(cell.peek) && 'url' in cell.peek
  const found = isWrapped ? picturesOfPart(cell.reads.keysOf(cell, cell.peek)) : referencesIn(cell?.value)
  return found.length > 0 ? found : [unloaded('')]
}

/** Joins neighbouring texts of a message's content with line breaks, and keeps those that are reasoning apart. */
function joinParts(cell: Cell, parts: Json[], subject: string): Said {
  const texts = { content: [] as (string | Picture)[], reasoning: [] as string[] }
  for (const part of parts) {
    const keys = isObject(part) ? cell.reads.keysOf(cell, part) : []
    const type = takeKey(keys, 'type')?.value
    const isUntyped = type === undefined && keys.some(({ column, peek }) => PICTURE_PART.test(column) && !isBlank(peek))
    if (isUntyped || (typeof type === 'string' && PICTURE_PART.test(type))) {
      texts.content.push(...picturesOfPart(keys))
      continue
    }
    const isReasoning =
      takeKey(keys, 'thought')?.value === true || (typeof type === 'string' && REASONING_PART.test(type))
    const names = isReasoning ? ['text', 'thinking', 'reasoning', 'content'] : ['text']
    const isText = keys.some(({ column, peek }) => names.includes(column) && typeof peek === 'string')
    if (!isText && typeof part !== 'string')
      throw new RowProblem(`${subject} has a part that is neither text nor a picture.`)
    const text = asText(isText ? takeKey(keys, ...names)?.value : part, subject)
    if (text !== '') texts[isReasoning ? 'reasoning' : 'content'].push(text)
  }
  const reasoning_content = texts.reasoning.join('\n')
  const spaced = texts.content.map((part, at) =>
    typeof part === 'string' && typeof texts.content[at - 1] === 'string' ? `\n${part}` : part,
  )
  return { ...fromParts(spaced), ...(reasoning_content && { reasoning_content }) }
}

function saidIn(cell: Cell | undefined, role: Message['role'], subject: string): Said {
  const value = cell?.value
  if (!cell || typeof value !== 'object' || value === null) return { content: asText(value, subject) }
  const items = [value].flat()
  const isPart = (item: Json) => isObject(item) && ('text' in item || 'type' in item || 'parts' in item)
  // A structured reply, or the result of a tool, may be given as an object in place of its JSON.
  const isData =
    role === 'tool'
      ? !items.every((item) => typeof item === 'string' || isPart(item))
      : role === 'assistant' && isObject(value) && !isPart(value)
  return isData ? { content: compactJson(value) } : joinParts(cell, items, subject)
}

function callsIn(cell: Cell | undefined, subject: string): Json[] {
  if (!cell) return []
  const { value, column } = cell
  if (column === 'tool_calls') return asList(value, `${subject}'s "tool_calls"`)
  return [typeof value === 'string' ? parseJson(value, `${subject}'s tool call`) : value].flat()
}

/** `isCall` is true for a message whose role is that of a tool call, and whose text is the call. */
function messageOf(keys: Cell[], subject: string): { message: Message; isCall: boolean } {
  const speaker = takeKey(keys, 'from', 'role')
  const body = speaker?.column === 'from' ? takeKey(keys, 'value', 'text', 'content') : takeKey(keys, 'content')
  const isCall = CALL_ROLES.includes(plainName(asText(speaker?.value, `The role of ${subject.toLowerCase()}`)))
  const role = isCall ? 'assistant' : roleOf(speaker?.value, subject)
  const message: Message = { role, ...saidIn(isCall ? undefined : body, role, subject) }

  // Ollama lists a message's pictures under `images`, and Whetstone's own results under `pictures`.
  const listed = referencesIn(takeKey(keys, 'pictures', 'images')?.value)
  if (listed.length > 0) {
    const pictures = [...listed, ...(message.pictures ?? [])]
    Object.assign(message, fromParts(partsOf({ content: message.content, pictures })))
  }
  if (message.pictures && role !== 'user' && role !== 'tool')
    throw new RowProblem(`${subject}, from the ${role}, has a picture, which only a user or a tool may give.`)

  const reasoning = message.reasoning_content ? undefined : takeKey(keys, 'reasoning_content', 'reasoning', 'thinking')
  if (reasoning) message.reasoning_content = asText(reasoning.value, `${subject}'s reasoning`)
  const calls = callsIn((isCall && body) || takeKey(keys, 'function_call', 'tool_calls'), subject)
  if (calls.length > 0) message.tool_calls = calls.map((call) => toolCall(call, subject))
  if (isContext(keys, role)) message.weight = 0
  return { message, isCall }
}

/** Reads an item that holds a whole exchange, such as `{human, assistant}`. Returns undefined for any other item. */
function exchangeIn(keys: Cell[], subject: string): Message[] | undefined {
  const has = (name: string) => keys.some(({ column }) => column === name)
  const sides = has('role') || has('from') ? undefined : EXCHANGE_KEYS.find((names) => names.every(has))
  if (!sides) return undefined
  const said = (role: Message['role'], cell: Cell | undefined): Message => ({ role, ...saidIn(cell, role, subject) })
  const system = takeKey(keys, 'system')
  return [
    ...(system ? [said('system', system)] : []),
    said('user', takeKey(keys, sides[0])),
    { ...said('assistant', takeKey(keys, sides[1])), ...(isContext(keys, 'assistant') && { weight: 0 as const }) },
  ]
}

export function checkLength(messages: number): void {
  if (messages > limits.messages) throw new RowProblem(`It has more than ${limits.messages} messages.`)
}

/** Reads a cell as a list of messages. `items` is that list, if the cell has been parsed already. */
export function messagesOf(cell: Cell, items = listOf(cell)): Message[] {
  checkLength(items.length)
  cell.use()
  const messages: Message[] = []
  for (const [index, item] of items.entries()) {
    const subject = `Message ${index + 1}`
    if (!isObject(item)) throw new RowProblem(`${subject} is not an object with a role and a text.`)
    const keys = cell.reads.keysOf(cell, item)
    const exchange = exchangeIn(keys, subject)
    if (exchange) {
      messages.push(...exchange)
      continue
    }
    const { message, isCall } = messageOf(keys, subject)
    // A model writes its words and all of its calls in one turn, and only then gets their results.
    const last = messages.at(-1)
    const continues = last?.role === 'assistant' && last.weight === message.weight && !message.reasoning_content
    if (isCall && continues && message.tool_calls) last.tool_calls = [...(last.tool_calls ?? []), ...message.tool_calls]
    else messages.push(message)
  }
  return messages
}

/** Whether an item has the keys of a message, or of a whole exchange. */
export function isMessage(item: Json | undefined): boolean {
  if (!isObject(item)) return false
  const keys = Object.keys(item).map((key) => key.toLowerCase())
  const has = (...names: string[]) => names.some((name) => keys.includes(name))
  const hasBody = has('content', 'value', 'text', 'tool_calls', 'function_call')
  return (has('role', 'from') && hasBody) || EXCHANGE_KEYS.some((sides) => sides.every((side) => has(side)))
}

/**
 * Reads a cell as messages, or returns undefined if it holds anything else. A CSV cell holds messages as JSON text, but
 * a reply may be JSON too, so text counts only if it has a `role` or `from` key.
 */
export function messagesIn(cell: Cell): Message[] | undefined {
  const { peek } = cell
  const isSerialized = typeof peek === 'string' && /^\s*\[\s*\{/.test(peek) && /["'](role|from)["']\s*:/.test(peek)
  const parsed = isSerialized ? attempt(() => asList(peek, quoted(cell.path))) : peek
  if (parsed instanceof RowProblem) return undefined
  const items = [parsed].flat()
  return items.length === 0 || items.some(isMessage) ? messagesOf(cell, items) : undefined
}
