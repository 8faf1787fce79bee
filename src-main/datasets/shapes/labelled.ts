import { type Message, trainedReplies } from '../../contract/dataset'
import { quoted } from '../../formats/row-problem'
import { findCell, UnclearColumns } from './columns'
import { conversation, type Shape } from './conversation'
import { conversationTo, promptOf } from './turns'

const GOOD = /^(true|\+?1(\.0)?|yes|good|correct|desirable|accepted|chosen|(thumbs[ _-]?)up|👍)$/iu
const BAD = /^(false|(0|-1)(\.0)?|no|bad|incorrect|wrong|undesirable|rejected|(thumbs[ _-]?)down|👎)$/iu

/**
 * `{prompt, completion, label}`, or a conversation with a label for its last reply. A label that means neither good nor
 * bad is taken as a topic, and the row is left to the other shapes.
 */
export const labelled: Shape = (cells) => {
  const cell = findCell(cells, 'label')
  if (!cell || (typeof cell.value === 'object' && cell.value !== null)) return undefined
  const label = String(cell.value ?? '').trim()
  const answer = findCell(cells, 'answer')
  if (label === '' && answer) throw new UnclearColumns(`The label, ${quoted(cell.column)}, is empty.`)
  if (!GOOD.test(label) && !BAD.test(label)) return undefined

  const given = answer || findCell(cells, 'messages', 'conversations') ? promptOf(cells) : undefined
  if (!given) return undefined
  const turns: Message[] = answer ? conversationTo(answer, cells) : given
  const { messages, tools } = conversation(turns, cells)
  // The start of the completion is counted from the end, since a system prompt may have been added or dropped.
  const replies = turns.length - given.length
  const start = messages.at(-replies)?.role === 'assistant' && replies > 0 ? -replies : trainedReplies(messages).at(-1)!
  const [prompt, completion] = [messages.slice(0, start), messages.slice(start)]
  return { prompt, completion, label: GOOD.test(label), ...(tools && { tools }) }
}
