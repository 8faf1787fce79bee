/** What the shapes share: role names, and the checks that every conversation passes. */
import { type ChatRow, type DataRow, type Message, trainedReplies } from '../../contract/dataset'
import { compactJson, isObject, type Json } from '../../formats/json'
import { quoted, RowProblem } from '../../formats/row-problem'
import type { Cell } from './cell'
import { asText, findCell, plainName, textOf } from './columns'
import { withTools } from './tools'

/**
 * A shape is one layout of columns, such as Alpaca's or ShareGPT's. It converts a row's cells to a `DataRow`, or
 * returns undefined if the columns are of another shape. It throws a `RowProblem` for a bad row of its own shape.
 */
export type Shape = (cells: Cell[]) => DataRow | undefined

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
  tool: ['tool', 'observation', 'function', 'functionresponse', 'toolresponse', 'toolresult', 'tooloutput', 'ipython'],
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

function isEmpty({ content, tool_calls }: Message): boolean {
  return content.trim() === '' && tool_calls === undefined
}

/** Adds the row's system prompt and tools to its messages, and checks that there is something to learn. */
export function conversation(turns: Message[], cells: Cell[]): ChatRow {
  const empty = turns.findIndex((turn) => (turn.role === 'user' || turn.role === 'assistant') && isEmpty(turn))
  if (empty >= 0) throw new RowProblem(`Message ${empty + 1}, from the ${turns[empty]!.role}, is empty.`)
  if (trainedReplies(turns).length === 0)
    throw new RowProblem(
      turns.some(({ weight }) => weight === 0)
        ? 'Every reply is marked as not to be trained.'
        : 'It has no reply from the assistant to a user.',
    )

  const messages = turns.filter((turn) => turn.role !== 'system' || !isEmpty(turn))
  const instructions = textOf(findCell(cells, 'system'))
  if (instructions.trim() !== '') {
    if (messages[0]!.role !== 'system') messages.unshift({ role: 'system', content: instructions })
    else if (messages[0]!.content !== instructions) throw new RowProblem('It has two different system prompts.')
  }

  return withTools(messages, findCell(cells, 'tools'))
}

/** Builds a user message from a prompt cell, followed by each cell of `details` after a blank line. */
export function userMessage(prompt: Cell, details: (Cell | undefined)[]): Message {
  const parts = [prompt, ...details].map(textOf).filter((part) => part.trim() !== '')
  if (parts.length === 0) throw new RowProblem(`The prompt, ${quoted(prompt.path)}, is empty.`)
  return { role: 'user', content: parts.join('\n\n') }
}

/** The keys of an object that only wraps a text, as a message or an answer in SQuAD does. */
const WRAPPER_KEYS = new Set(['text', 'content', 'value', 'type', 'role', 'from', 'answer_start'])

/** Reads a reply. A list or an object gives its JSON, as when a model is taught to extract fields. */
export function replyIn(cell: Cell): string {
  const { peek } = cell
  const isWrapper = (value: Json) =>
    isObject(value) &&
    ('text' in value || 'content' in value) &&
    Object.keys(value).every((key) => WRAPPER_KEYS.has(key))
  if (typeof peek !== 'object' || peek === null || [peek].flat().some(isWrapper)) return textOf(cell)
  cell.reads.notes.push(
    `Where ${quoted(cell.path)} holds ${isObject(peek) ? 'an object' : 'a list'}, its JSON is the reply.`,
  )
  return compactJson(cell.value)
}

/** One prompt and its answer. */
export function exchange(prompt: Cell, details: (Cell | undefined)[], answer: Cell): Message[] {
  const question = userMessage(prompt, details)
  const content = replyIn(answer)
  if (content.trim() === '') throw new RowProblem(`The answer, ${quoted(answer.path)}, is empty.`)
  return [question, { role: 'assistant', content }]
}
