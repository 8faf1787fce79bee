/** The column names that are understood without a `map`, and how a cell becomes text. */
import { type Json, parseJson } from '../../formats/json'
import { quoted, RowProblem } from '../../formats/row-problem'
import type { Cells } from '../files/format'
import { pythonToJson } from '../files/python-literal'
import { limits } from '../limits'

export type Cell = Cells[number]

const namesOf = {
  messages: ['messages'],
  conversations: ['conversations', 'conversation'],
  tools: ['tools', 'functions'],
  system: ['system', 'systemprompt', 'systemmessage'],
  instruction: ['instruction', 'instructions'],
  input: ['input', 'inputs', 'inputtext'],
  context: ['context'],
  history: ['history'],
  prompt: ['prompt', 'prompts', 'question', 'questions', 'query', 'problem', 'request', 'user', 'human', 'q'],
  answer: [
    ...['answer', 'answers', 'response', 'responses', 'completion', 'reply', 'solution', 'a'],
    ...['output', 'outputs', 'outputtext', 'target', 'targets', 'assistant', 'gpt', 'bot'],
  ],
  chosen: ['chosen', 'chosenresponse', 'preferred', 'preferredoutput', 'accepted'],
  rejected: ['rejected', 'rejectedresponse', 'nonpreferredoutput'],
  label: ['label', 'ktotag'],
  text: ['text'],
}
export type Meaning = keyof typeof namesOf

/** The columns of a file with one message in each row. The first of each that a file has is taken. */
export const threadColumns = {
  conversation: [
    'conversationid',
    'threadid',
    'ticketid',
    'chatid',
    'sessionid',
    'dialogid',
    'dialogueid',
    'convid',
    'caseid',
    'conversation',
    'thread',
    'ticket',
  ],
  role: ['role', 'sendertype', 'authortype', 'authorrole', 'speaker', 'from', 'sender', 'author'],
  message: ['message', 'content', 'text', 'body', 'utterance', 'messagetext', 'comment', 'value'],
  order: ['turn', 'turnid', 'order', 'sequence', 'timestamp', 'createdat', 'sentat', 'datetime', 'date', 'time'],
}

const meanings = new Map(
  Object.entries(namesOf).flatMap(([meaning, names]) => names.map((name) => [name, meaning as Meaning])),
)

/** Case, spaces and joining marks make no difference to a name. */
export function plainName(name: string): string {
  return name
    .normalize('NFKC')
    .toLowerCase()
    .replace(/[\s_:\u200b\ufeff-]/g, '')
}

/** Each row asks about each of its columns many times. */
const remembered = new Map<string, Meaning | undefined>()

export function meaningOf(column: string): Meaning | undefined {
  if (!remembered.has(column)) {
    if (remembered.size > limits.columns) remembered.clear()
    remembered.set(column, meanings.get(plainName(column)))
  }
  return remembered.get(column)
}

/** The columns of a row fit no shape, or more than one. When no row fits, this is the error of the whole file. */
export class UnclearColumns extends RowProblem {}

export function findCell(cells: Cells, ...wanted: Meaning[]): Cell | undefined {
  const found = cells.filter(({ column }) => wanted.includes(meaningOf(column)!))
  if (found.length < 2) return found[0]
  throw new UnclearColumns(
    `Both ${quoted(found[0]!.column)} and ${quoted(found[1]!.column)} could be the ${wanted[0]}.`,
  )
}

/** A blank is empty text. A zero byte is padding, and would end the text for C. */
export function asText(value: Json | undefined, subject: string): string {
  if (value === undefined || value === null) return ''
  if (typeof value !== 'object') return String(value).replaceAll('\0', '')
  throw new RowProblem(`${subject} holds ${Array.isArray(value) ? 'a list' : 'an object'}, not text.`)
}

export function textOf(cell: Cell | undefined): string {
  if (cell?.fault) throw new RowProblem(`${quoted(cell.column)} holds ${cell.fault}.`)
  return cell ? asText(cell.value, quoted(cell.column)) : ''
}

/** A list may be written as JSON or as Python inside text, as it must be in a CSV file. A blank is an empty list. */
export function asList(value: Json | undefined, subject: string): Json[] {
  const list =
    typeof value === 'string' ? parseJson(pythonToJson(value) ?? (value.trim() || '[]'), subject) : (value ?? [])
  if (list === null) return []
  if (Array.isArray(list)) return list
  throw new RowProblem(`${subject} is not a list.`)
}

export function listOf(cell: Cell | undefined): Json[] {
  return cell ? asList(cell.value, quoted(cell.column)) : []
}
