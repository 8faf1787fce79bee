/** The column names that are recognised without a `map`, and the conversion of a cell to text or to a list. */
import type { ColumnField } from '../../contract/dataset'
import { type Json, parseJson } from '../../formats/json'
import { quoted, RowProblem } from '../../formats/row-problem'
import { pythonToJson } from '../files/python-literal'
import { limits } from '../limits'
import type { Cell } from './cell'

/** For each meaning that a column can have, the names that give it that meaning, as `plainName` writes them. */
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
  rejected: ['rejected', 'rejectedresponse', 'rejectedmessages', 'nonpreferredoutput'],
  label: ['label', 'ktotag'],
  text: ['text'],
}
export type Meaning = keyof typeof namesOf

/** The column names of a file with one message in each row. For each field, the first name that the file has wins. */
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

/** Normalises a name for comparison, by dropping its case, spaces, hyphens, underscores and colons. */
export function plainName(name: string): string {
  return name
    .normalize('NFKC')
    .toLowerCase()
    .replace(/[\s_:\u200b\ufeff-]/g, '')
}

/** Splits a name into lower-case words, so that `isCorrect2` gives `is`, `correct` and `2`. */
export function wordsIn(name: string): string[] {
  return (
    name
      .normalize('NFKC')
      .replace(/(?<=\p{Ll})(?=\p{Lu})/gu, ' ')
      .toLowerCase()
      .match(/\p{L}+|\p{N}+/gu) ?? []
  )
}

/** Returns a function that says whether a column or a key is among those that `ignore` names. */
export function ignoredBy(ignore: string[] = []): (path: string) => boolean {
  const names = new Set(ignore.map(plainName))
  return (path) => names.size > 0 && names.has(plainName(path))
}

/** A cache for `meaningOf`, which is called many times for each column of each row. */
const meaningCache = new Map<string, Meaning | undefined>()

export function meaningOf(column: string): Meaning | undefined {
  if (!meaningCache.has(column)) {
    if (meaningCache.size > limits.columns) meaningCache.clear()
    meaningCache.set(column, meanings.get(plainName(column)))
  }
  return meaningCache.get(column)
}

/** A row's columns fit no shape, or are ambiguous. If no row of a file fits, this becomes the file's error. */
export class UnclearColumns extends RowProblem {
  constructor(
    message: string,
    /** The fields that the error's hint suggests mapping. */
    readonly fields: ColumnField[] = ['prompt', 'answer'],
  ) {
    super(message)
  }
}

/** Finds the one cell whose column has any of the `wanted` meanings. Throws if there are several. */
export function findCell<Named extends { column: string }>(cells: Named[], ...wanted: Meaning[]): Named | undefined {
  const found = cells.filter(({ column }) => wanted.includes(meaningOf(column)!))
  if (found.length < 2) return found[0]
  throw new UnclearColumns(
    `Both ${quoted(found[0]!.column)} and ${quoted(found[1]!.column)} could be the ${wanted[0]}.`,
  )
}

/**
 * Converts a scalar to text, and null to empty text. Zero bytes are removed: they are padding, and would end a C
 * string. `subject` names the value in an error.
 */
export function asText(value: Json | undefined, subject: string): string {
  if (value === undefined || value === null) return ''
  if (typeof value !== 'object') return String(value).replaceAll('\0', '')
  throw new RowProblem(`${subject} holds ${Array.isArray(value) ? 'a list' : 'an object'}, not text.`)
}

export function textOf(cell: Cell | undefined): string {
  if (cell?.fault) throw new RowProblem(`${quoted(cell.column)} holds ${cell.fault}.`)
  return cell ? asText(cell.value, quoted(cell.column)) : ''
}

/**
 * Converts a value to a list. Text is parsed as JSON or as a Python literal, which is how a CSV cell holds a list. A
 * blank gives an empty list.
 */
export function asList(value: Json | undefined, subject: string): Json[] {
  const list =
    typeof value === 'string' ? parseJson(pythonToJson(value) ?? (value.trim() || '[]'), subject) : (value ?? [])
  if (list === null) return []
  if (Array.isArray(list)) return list
  throw new RowProblem(`${subject} is not a list.`)
}

/** Whether a value is a list, or text that is written like one. */
export const looksLikeList = (value: Json) =>
  Array.isArray(value) ||
  (typeof value === 'string' && /^\s*\[\s*[[{'"\d\]-]/.test(value) && value.trimEnd().endsWith(']'))

export function listOf(cell: Cell | undefined): Json[] {
  return cell ? asList(cell.value, quoted(cell.column)) : []
}
