import { type Message, trainedReplies } from '../../contract/dataset'
import { quoted } from '../../formats/row-problem'
import { findCell, UnclearColumns } from './columns'
import { conversation, type Shape } from './conversation'
import { conversationTo, promptOf } from './turns'
import { plainVerdict } from './verdicts'

/**
 * `{prompt, completion, label}`, or a conversation with a label for its last reply. A label that means neither good nor
 * bad is taken as a topic, and the row is left to the other shapes.
 */
export const labelled: Shape = (cells) => {
  const cell = findCell(cells, 'label')
  if (!cell || (typeof cell.value === 'object' && cell.value !== null)) return undefined
  const label = String(cell.value ?? '').trim()
  const answer = findCell(cells, 'answer')
  if (label === '' && answer) throw new UnclearColumns(`The label, ${quoted(cell.path)}, is empty.`)
  const isGood = plainVerdict(label)
  if (isGood === undefined) return undefined

  const given = answer || findCell(cells, 'messages', 'conversations') ? promptOf(cells) : undefined
  if (!given) return undefined
  const turns: Message[] = answer ? conversationTo(answer, cells) : given
  const { messages, tools } = conversation(turns, cells)
  // The start of the completion is counted from the end, since a system prompt may have been added or dropped.
  const replies = turns.length - given.length
  const start = messages.at(-replies)?.role === 'assistant' && replies > 0 ? -replies : trainedReplies(messages).at(-1)!
  const [prompt, completion] = [messages.slice(0, start), messages.slice(start)]
  return { prompt, completion, label: isGood, ...(tools && { tools }) }
}
