import { isDeepStrictEqual } from 'node:util'
import { quoted, RowProblem } from '../../formats/row-problem'
import { findCell, UnclearColumns } from './columns'
import { conversation, type Shape } from './conversation'
import { conversationTo } from './turns'

/** `{prompt?, chosen, rejected}`. The prompt is all the leading messages that the two sides have in common. */
export const pairs: Shape = (cells) => {
  const [better, worse] = [findCell(cells, 'chosen'), findCell(cells, 'rejected')]
  if (!worse) return undefined
  if (!better)
    throw new UnclearColumns(`${quoted(worse.column)} marks preference pairs, but no column is the chosen one.`)

  const { messages: chosen, tools } = conversation(conversationTo(better, cells), cells)
  const { messages: rejected } = conversation(conversationTo(worse, cells), cells)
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
