/** Gathers exports with one message in each row, such as tickets and chats, into one row for each conversation. */
import { WhetstoneError } from '../contract/errors'
import { type DataSource, nameOf, type PlacedCells, readCells } from './cells'
import type { Cells } from './files/format'
import { limits } from './limits'
import { attempt, quoted, RowProblem } from './row-problem'
import { type Cell, findCell, plainName, textOf, threadColumns, UnclearColumns } from './shapes/columns'
import { knownRole } from './shapes/conversation'
import { columnLocator } from './shapes/mapped'

type Field = keyof typeof threadColumns
type Located = Record<Exclude<Field, 'order'>, Cell> & { order?: Cell; system?: Cell }

/** Undefined when the row is not one message of a conversation. */
export function threadLocator({ map = {} }: DataSource): (cells: Cells) => Located | undefined {
  const locate = columnLocator()
  const isAsked = (map.conversation ?? map.role ?? map.message) !== undefined
  const isOther = !isAsked && Object.keys(map).some((field) => field !== 'order' && field !== 'system')
  return (cells) => {
    if (isOther || (!isAsked && attempt(() => findCell(cells, 'answer', 'chosen', 'messages')))) return undefined
    const [conversation, role, message, order] = (['conversation', 'role', 'message', 'order'] as const).map(
      (field) => {
        const column = map[field]
        if (column !== undefined) return locate(cells, column, field)
        for (const name of threadColumns[field]) {
          const named = cells.find((cell) => plainName(cell.column) === name)
          if (named) return named
        }
        if (isAsked && field !== 'order') throw new UnclearColumns(`No column is chosen for the ${field}.`)
        return undefined
      },
    )
    const system = map.system === undefined ? undefined : locate(cells, map.system, 'system')
    return conversation && role && message && { conversation, role, message, order, system }
  }
}

/** A number, or a date that starts with its year. In any other, the day cannot be told from the month. */
function placeOf(cell: Cell | undefined): number {
  const text = textOf(cell).trim()
  return /^\d{4}[-/]\d\d?[-/]\d/.test(text) ? Date.parse(text) : text === '' ? NaN : Number(text)
}

function conversationOf(rows: Located[], { map = {}, assistant, onNote }: DataSource): Cells {
  const unplaced = rows.find(({ order }) => order && Number.isNaN(placeOf(order)))?.order
  if (unplaced && map.order !== undefined) {
    throw new RowProblem(
      `${quoted(textOf(unplaced))}, in ${quoted(unplaced.column)}, is not a number or a date that starts with its year.`,
    )
  }
  if (unplaced)
    onNote?.(
      `${quoted(unplaced.column)} has values that cannot be put in order, so those messages keep the order of the file.`,
    )
  const ordered =
    unplaced || !rows[0]!.order ? rows : rows.toSorted((one, other) => placeOf(one.order) - placeOf(other.order))

  const messages: { role: string; content: string }[] = []
  for (const row of ordered) {
    const [speaker, content] = [textOf(row.role), textOf(row.message)]
    if (content.trim() === '') continue
    const known = knownRole(speaker)
    const isNamed = assistant?.some((name) => plainName(name) === plainName(speaker))
    const role = isNamed ? 'assistant' : assistant && known !== 'system' && known !== 'tool' ? 'user' : known
    if (!role) throw new UnknownSpeaker(`It is not clear whether ${quoted(speaker)} is the one to learn from.`)
    // People send several messages in a row, and a model writes one.
    if (messages.at(-1)?.role === role && role !== 'tool') messages.at(-1)!.content += `\n\n${content}`
    else messages.push({ role, content })
  }
  return [
    { column: 'messages', value: messages },
    ...(rows[0]!.system ? [{ ...rows[0]!.system, column: 'system' }] : []),
  ]
}

export class UnknownSpeaker extends UnclearColumns {}

/**
 * Each has the number of its first row. Conversations may be interleaved, so the file is read twice: once to count each
 * one's messages, and once to hand each over as soon as it is whole.
 */
export async function* readThreads(source: DataSource): AsyncGenerator<PlacedCells> {
  const locate = threadLocator(source)
  async function* messages(options: DataSource) {
    for await (const { cells, ...place } of readCells(options)) {
      const found = attempt(() => {
        const located = cells instanceof RowProblem ? undefined : locate(cells)
        if (!located)
          throw cells instanceof RowProblem ? cells : new RowProblem('It is not a message of a conversation.')
        if (textOf(located.conversation).trim() === '')
          throw new RowProblem(`${quoted(located.conversation.column)} is empty.`)
        return {
          located,
          key: JSON.stringify([place.file, textOf(located.conversation).trim()]),
          length: textOf(located.message).length,
        }
      })
      yield { place, found }
    }
  }
  const tooMany = (what: string) =>
    new WhetstoneError(
      'limit_exceeded',
      `${nameOf(source)} has ${what}.`,
      'Sort it by conversation, and split it into several files.',
    )

  const counts = new Map<string, number>()
  for await (const { found } of messages({ ...source, onBytes: (done, total) => source.onBytes?.(done, 2 * total) })) {
    if (!(found instanceof RowProblem)) counts.set(found.key, (counts.get(found.key) ?? 0) + 1)
    if (counts.size > limits.conversations)
      throw tooMany(`over ${limits.conversations.toLocaleString('en')} conversations`)
  }

  const open = new Map<string, { place: Omit<PlacedCells, 'cells'>; rows: Located[]; length: number }>()
  let held = 0
  for await (const { place, found } of messages({
    ...source,
    onBytes: (done, total) => source.onBytes?.(total + done, 2 * total),
  })) {
    if (found instanceof RowProblem) {
      yield { ...place, cells: found }
      continue
    }
    const thread = open.get(found.key) ?? { place, rows: [], length: 0 }
    open.set(found.key, thread)
    thread.length += found.length
    if ((held += found.length) > limits.openCharacters)
      throw tooMany(`over ${limits.openCharacters.toLocaleString('en')} characters of unfinished conversations at once`)
    if (thread.rows.push(found.located) < counts.get(found.key)!) continue
    open.delete(found.key)
    held -= thread.length
    yield { ...thread.place, cells: attempt(() => conversationOf(thread.rows, source)) }
  }
}
