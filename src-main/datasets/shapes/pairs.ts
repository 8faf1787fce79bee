import { isDeepStrictEqual } from 'node:util'
import type { Message } from '../../contract/dataset'
import { quoted, RowProblem } from '../../formats/row-problem'
import { type Cell, isBlank } from './cell'
import { findCell, plainName, UnclearColumns } from './columns'
import { conversation, replyIn, type Shape } from './conversation'
import { messagesIn, messagesOf } from './messages'
import { conversationTo } from './turns'

type Sides = [chosen: Message[], rejected: Message[]]

const isSwifts = ({ column }: Cell) => /^rejected(response|messages)$/.test(plainName(column))

/**
 * Returns the whole conversations of a pair that has no column for the chosen side. In ms-swift's layouts that side is
 * the row's own answer or conversation, and `rejected_response` or `rejected_messages` is the other.
 */
function besideOwnReply(given: Cell, cells: Cell[]): Sides | undefined {
  if (!isSwifts(given)) return undefined
  const [text, ...more] = Array.isArray(given.peek) ? given.peek : []
  const worse = typeof text === 'string' && more.length === 0 ? given.as(given.column, text) : given
  const answer = findCell(cells, 'answer')
  if (answer) return [conversationTo(answer, cells), conversationTo(worse, cells)]
  const list = findCell(cells, 'messages', 'conversations')
  const own = list ? messagesOf(list) : []
  if (own.at(-1)?.role !== 'assistant') return undefined
  const other = messagesIn(worse) ?? [{ role: 'assistant', content: replyIn(worse) }]
  if (other.every(({ role }) => role !== 'user'))
    return [own, [...own.slice(0, own.findLastIndex(({ role }) => role === 'user') + 1), ...other]]
  return [own, other[0]!.role !== 'system' && own[0]!.role === 'system' ? [own[0]!, ...other] : other]
}

/** `{prompt?, chosen, rejected}`. The prompt is all the leading messages that the two sides have in common. */
export const pairs: Shape = (cells) => {
  const [better, worse] = [findCell(cells, 'chosen'), findCell(cells, 'rejected')]
  // A file of plain conversations that was exported beside pairs has their column, left blank.
  if (!worse || (!better && isSwifts(worse) && isBlank(worse.peek))) return undefined
  const sides: Sides | undefined = better
    ? [conversationTo(better, cells), conversationTo(worse, cells)]
    : besideOwnReply(worse, cells)
  if (!sides) {
    const message = `${quoted(worse.path)} marks preference pairs, but no column is the chosen one.`
    throw new UnclearColumns(message, ['prompt', 'chosen', 'rejected'])
  }

  const { messages: chosen, tools } = conversation(sides[0], cells)
  const { messages: rejected } = conversation(sides[1], cells)
  if (isDeepStrictEqual(chosen, rejected)) throw new RowProblem('Its chosen and rejected replies are identical.')
  const fork = chosen.findIndex((message, index) => !isDeepStrictEqual(message, rejected[index]))
  const prompt = chosen.slice(0, fork)
  if (
    [chosen, rejected].some((side) => side[fork]?.role !== 'assistant') ||
    !prompt.some(({ role }) => role === 'user')
  ) {
    throw new RowProblem('Its two sides are not different replies to the same prompt.')
  }
  return { prompt, chosen: chosen.slice(fork), rejected: rejected.slice(fork), ...(tools && { tools }) }
}
