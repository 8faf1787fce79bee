/** Reads exports with one message in each row, such as tickets and chats, as one row for each conversation. */
import type { Message } from '../contract/dataset'
import { WhetstoneError } from '../contract/errors'
import type { JsonObject } from '../formats/json'
import { attempt, quoted, RowProblem } from '../formats/row-problem'
import { type DataSource, nameOf, type PlacedCells, readCells } from './cells'
import { textIn } from './columns'
import type { Cells } from './files/format'
import { RepeatedHeader } from './files/table'
import { limits } from './limits'
import { rowText } from './rejections'
import { type Cell, Reads, type Unread } from './shapes/cell'
import { findCell, ignoredBy, plainName, textOf, threadColumns, UnclearColumns } from './shapes/columns'
import { knownRole } from './shapes/conversation'
import { columnLocator, joined } from './shapes/mapped'
import { orderOf } from './thread-order'

type Field = keyof typeof threadColumns
/** The cells of one message's row, by their meaning. */
type Located = Record<Exclude<Field, 'order'>, Cell> & { order?: Cell; system?: Cell; cells: Cell[] }

/** A conversation's row. `unread` lists the columns of its messages that gave nothing to it. */
export type PlacedThread = PlacedCells & { unread?: Unread[] }

/** The columns that are copied into a message, besides its role and its text. */
const MESSAGE_FIELDS = new Set(['tool_calls', 'function_call', 'reasoning_content', 'weight'])

const named = (cells: Cell[], name: string) => cells.find(({ column }) => plainName(column) === name)

/**
 * Returns a function that finds a row's conversation id, role, text and order, from `map` or by their usual names. That
 * function returns undefined if the row is not a message of a conversation.
 */
export function threadLocator({ map = {}, ignore }: DataSource): (cells: Cells) => Located | undefined {
  const [locate, isIgnored] = [columnLocator(), ignoredBy(ignore)]
  const isRequested = (map.conversation ?? map.role ?? map.message) !== undefined
  const mapsOtherShape = !isRequested && Object.keys(map).some((field) => field !== 'order' && field !== 'system')
  return (given) => {
    const { columns } = new Reads(given, isIgnored)
    const cells = columns.filter(({ path }) => !isIgnored(path))
    if (mapsOtherShape || (!isRequested && attempt(() => findCell(cells, 'answer', 'chosen', 'messages'))))
      return undefined
    const [conversation, role, message, order] = (['conversation', 'role', 'message', 'order'] as const).map(
      (field) => {
        const column = map[field]
        if (column !== undefined) return joined(locate(columns, column, field))
        for (const name of threadColumns[field]) {
          const cell = named(cells, name)
          if (cell) return cell
        }
        if (isRequested && field !== 'order') throw new UnclearColumns(`No column is chosen for the ${field}.`)
        return undefined
      },
    )
    const system = map.system === undefined ? undefined : joined(locate(columns, map.system, 'system'))
    return conversation && role && message && { conversation, role, message, order, system, cells }
  }
}

/**
 * Decides from the first rows whether they are messages of conversations. Column names are not enough, since separate
 * posts also have an id and an author: a role must be known, an id must repeat, or the user must have said so.
 */
export function areThreads(sample: Cells[], source: DataSource): boolean {
  const locate = threadLocator(source)
  const first = sample[0] && locate(sample[0])
  if (!first) return false
  if (source.assistant ?? Object.keys(source.map ?? {})[0]) return true
  const ids = sample.map((cells) => cells.find(({ column }) => column === first.conversation.column)?.value)
  return knownRole(textOf(first.role)) !== undefined || new Set(ids).size < ids.length
}

function inOrder(rows: Located[], { map = {}, onNote }: DataSource): Located[] {
  const column = rows[0]!.order?.column
  if (column === undefined) return rows
  const time = (cells: Cell[]) => (plainName(column) === 'date' ? textOf(named(cells, 'time')) : '')
  const order = orderOf(rows.map(({ order, cells }) => `${textOf(order)} ${time(cells)}`))
  if (order) return order.map((index) => rows[index]!)
  if (map.order !== undefined) {
    throw new RowProblem(`${quoted(column)} does not put its messages in order. Numbers do, or dates as 2024-02-29.`)
  }
  onNote?.(`${quoted(column)} has values that cannot be put in order, so those messages keep the order of the file.`)
  return rows
}

/** Whether a row is an internal note among staff, which the customer never saw. */
function isInternal(cells: Cell[]): boolean {
  const says = (names: string[], pattern: RegExp) => names.some((name) => pattern.test(textOf(named(cells, name))))
  return (
    says(['public', 'ispublic'], /^(false|no|0)$/i) ||
    says(['private', 'isprivate', 'internal', 'isinternal'], /^(true|yes|1)$/i)
  )
}

function roleFor(speaker: string, { assistant }: DataSource): Message['role'] {
  const known = knownRole(speaker)
  if (!assistant) {
    if (known) return known
    throw new UnknownSpeaker(`It is not clear whether ${quoted(speaker)} is the one to learn from.`)
  }
  if (assistant.some((name) => plainName(name) === plainName(speaker))) return 'assistant'
  // If `assistant` names any role, only the roles that it names are the assistant. If it names only people, they are
  // added to the usual assistant roles.
  return known === undefined || (known === 'assistant' && assistant.some(knownRole)) ? 'user' : known
}

function conversationOf(rows: Located[], source: DataSource): Cells {
  const messages = inOrder(rows, source).flatMap(({ role, message, cells }): JsonObject[] => {
    if (isInternal(cells)) {
      source.onNote?.('Messages that are marked as internal are left out.')
      return []
    }
    const more = cells.filter((cell) => MESSAGE_FIELDS.has(cell.column) && cell.value !== null && cell.value !== '')
    const fields = Object.fromEntries(more.map(({ column, value }) => [column, value]))
    const content = textOf(message)
    if (content.trim() === '' && !(fields.tool_calls ?? fields.function_call)) return []
    return [{ role: roleFor(textOf(role), source), content, ...fields }]
  })
  return [
    { column: 'messages', value: messages },
    ...(rows[0]!.system ? [{ column: 'system', value: textOf(rows[0]!.system) }] : []),
  ]
}

/** Lists the columns that none of a conversation's rows has given anything from. */
function unreadIn(rows: Located[]): Unread[] {
  const reads = rows.map(({ message }) => message.reads)
  const used = new Set(reads.flatMap(({ used }) => used.map(({ path }) => path)))
  return reads
    .flatMap((each) => each.unread())
    .flatMap((cell) => (used.has(cell.path) ? [] : { ...cell, isColumn: false }))
}

/**
 * Merges consecutive messages from one role, since people send several in a row where a model writes one. It runs after
 * cleaning, so that each message has its own quotes and signature removed.
 */
export function mergeConsecutive(messages: Message[]): Message[] {
  const merged: Message[] = []
  for (const message of messages) {
    const last = merged.at(-1)
    const follows = last?.role === message.role && last.role !== 'tool' && !last.tool_calls
    if (!follows || last.weight !== message.weight) merged.push({ ...message })
    else Object.assign(last, message, { content: [last.content, message.content].filter(Boolean).join('\n\n') })
  }
  return merged
}

/** A speaker's name is not a known role, and the user has not said which speakers to learn from. */
export class UnknownSpeaker extends UnclearColumns {}

/**
 * Yields one row for each conversation, numbered as the row of its first message. Conversations may be interleaved, so
 * the file is read twice: once to count the messages of each, and once to yield each as soon as it is complete.
 */
export async function* readThreads(source: DataSource): AsyncGenerator<PlacedThread> {
  const locate = threadLocator(source)
  async function* messages(options: DataSource) {
    let [id, index] = ['', 0]
    for await (const { cells, origin: _, ...place } of readCells(options)) {
      if (place.row === 1) id = ''
      const found = attempt(() => {
        const located = cells instanceof RowProblem ? undefined : locate(cells)
        if (!located)
          throw cells instanceof RowProblem ? cells : new RowProblem('It is not a message of a conversation.')
        const [own, column] = [textOf(located.conversation).trim(), quoted(located.conversation.column)]
        if (!own && !id) throw new RowProblem(`${column} is empty.`)
        if (!own) source.onNote?.(`Where ${column} is empty, a message continues the conversation above it.`)
        id = own || id
        return { located, id, key: JSON.stringify([place.file, id]), length: textOf(located.message).length }
      })
      yield { place, found, cells, index: index++ }
    }
  }
  const tooMany = (what: string) =>
    new WhetstoneError(
      'limit_exceeded',
      `${nameOf(source)} has ${what}.`,
      'Sort it by conversation, and split it into several files.',
    )

  const [counts, files] = [new Map<string, number>(), new Map<string, string>()]
  const unreadable = new Set<number>()
  for await (const { place, found, index } of messages({
    ...source,
    onBytes: (done, total) => source.onBytes?.(done, 2 * total),
  })) {
    if (found instanceof RowProblem) {
      if (!(found instanceof RepeatedHeader)) unreadable.add(index)
      continue
    }
    counts.set(found.key, (counts.get(found.key) ?? 0) + 1)
    if (place.file && (files.get(found.id) ?? place.file) !== place.file)
      source.onNote?.('Several files have the same conversation id. Each is taken as a conversation of its own.')
    if (place.file) files.set(found.id, place.file)
    if (counts.size > limits.conversations)
      throw tooMany(`over ${limits.conversations.toLocaleString('en')} conversations`)
  }

  const open = new Map<
    string,
    { place: Omit<PlacedCells, 'cells' | 'origin'>; first: number; rows: Located[]; length: number }
  >()
  let [buffered, lastUnreadable] = [0, -Infinity]
  for await (const { place, found, cells: own, index } of messages({
    ...source,
    onBytes: (done, total) => source.onBytes?.(total + done, 2 * total),
  })) {
    if (found instanceof RowProblem) {
      if (unreadable.has(index)) lastUnreadable = index
      yield { ...place, cells: found, text: rowText({ ...place, cells: own }) }
      continue
    }
    const thread = open.get(found.key) ?? { place, first: index, rows: [], length: 0 }
    open.set(found.key, thread)
    thread.length += found.length
    if ((buffered += found.length) > limits.openCharacters)
      throw tooMany(`over ${limits.openCharacters.toLocaleString('en')} characters of unfinished conversations at once`)
    if (thread.rows.push(found.located) < counts.get(found.key)!) continue
    open.delete(found.key)
    buffered -= thread.length
    // Reject a conversation that may have lost a message, or a reply would be trained on the wrong question.
    const cells =
      lastUnreadable >= thread.first - 1 || unreadable.has(index + 1)
        ? new RowProblem('A row among or beside its messages cannot be read, and may be one of them.')
        : attempt(() => conversationOf(thread.rows, source))
    const text =
      cells instanceof RowProblem
        ? thread.rows.map(({ role, message }) => `${textIn(role.peek)}: ${textIn(message.peek)}`).join('\n')
        : undefined
    yield { ...thread.place, cells, text, unread: unreadIn(thread.rows) }
  }
}
