/** Makes a row's prompt from the parts that training's shapes use, so that the model is asked as it was taught. */
import { type Message, trainedReplies } from '../../contract/dataset'
import { PICTURE_MARK } from '../../contract/picture'
import type { Prompt } from '../../contract/task'
import type { PromptSource } from '../../contract/workers/predicting'
import { quoted, RowProblem } from '../../formats/row-problem'
import { clean, withSystemPrompt } from '../cleaning'
import type { Cells } from '../files/format'
import { type Cell, isBlank, Reads } from '../shapes/cell'
import { ignoredBy, meaningOf } from '../shapes/columns'
import { conversation, replyIn, userMessage } from '../shapes/conversation'
import { historyOf } from '../shapes/history'
import { joined } from '../shapes/mapped'
import { messagesIn, messagesOf } from '../shapes/messages'
import { Options } from '../shapes/options'
import { pictureCells, withPictures } from '../shapes/pictures'
import { exampleOf } from '../task/examples'
import type { ColumnKey, PromptColumns } from './choose-columns'

/** Stands in for the answer while the row passes through the checks and the cleaning of a training row. */
const NO_ANSWER = { role: 'assistant', content: '?' } as const
/** The message of a row that has only pictures. The host adds the question that the run was trained with. */
const WORDLESS: Message = { role: 'user', content: PICTURE_MARK }

function messagesFrom(parts: Cell[], others: Cell[], keepsReply: boolean) {
  const [first] = parts as [Cell]
  const isConversation = /^(messages|conversations)$/.test(meaningOf(first.column) ?? '')
  const listed =
    parts.length > 1
      ? undefined
      : (messagesIn(first) ?? (isConversation && typeof first.peek !== 'string' ? messagesOf(first) : undefined))
  if (!listed) return [...historyOf(others), userMessage(first, parts.slice(1))]
  if (keepsReply) return listed
  // A conversation that ends with a reply has its answer, which the model must not see. It is cut as scoring cuts it.
  const isAnswered = listed.at(-1)?.role === 'assistant' && trainedReplies(listed).length > 0
  const asked = isAnswered ? exampleOf({ messages: listed }, { row: 0 }).messages : listed
  return asked.slice(0, asked.findLastIndex(({ role }) => role !== 'assistant') + 1)
}

/** Ends a conversation with the reply to score. A cell of replies may hold text, messages, or a whole conversation. */
function withReply(turns: Message[], cells: Cell[]): Message[] {
  const cell = cells.length > 0 ? joined(cells) : undefined
  const reply: Message[] = cell ? (messagesIn(cell) ?? [{ role: 'assistant', content: replyIn(cell) }]) : []
  const whole = reply.some(({ role }) => role === 'user') ? reply : [...turns, ...reply]
  const last = whole.at(-1)!
  if (last.role === 'assistant' && (last.content.trim() !== '' || last.tool_calls)) return whole
  throw new RowProblem('It has no reply to score.')
}

/** Throws a `RowProblem` if the row has no prompt. Its pictures have yet to be loaded. */
export function promptIn(
  row: Cells,
  columns: PromptColumns,
  { clean: steps = [], system, ignore, scores = false }: Pick<PromptSource, 'clean' | 'system' | 'ignore' | 'scores'>,
): Prompt {
  const reads = new Reads(row, ignoredBy(ignore))
  const cells = reads.columns
  const find = (keys: ColumnKey[] = []) =>
    keys.flatMap(({ name, earlier }) => cells.filter(({ column }) => column === name)[earlier] ?? [])
  const [parts, options] = [find(columns.prompt), find(columns.options)]
  const shown = columns.image?.map(({ name }) => name)
  const { found: pictures = shown && [] } = pictureCells(reads, new Map(), shown)
  const isWordless = pictures?.length && parts.every(({ peek, fault }) => !fault && isBlank(peek))
  if (parts.length === 0 && !isWordless)
    throw new RowProblem(`It has no ${quoted((columns.prompt[0] ?? columns.image![0]!).name)}.`)
  const others = (['system', 'history', 'tools'] as const).flatMap((field) => {
    const found = find(columns[field])
    return found.length > 0 ? joined(found).as(field) : []
  })

  const turns = isWordless ? [...historyOf(others), WORDLESS] : messagesFrom(parts, others, scores && !columns.reply)
  const asked = turns.findLastIndex(({ role }) => role === 'user')
  if (asked < 0) throw new RowProblem('It has no message from a user.')
  if (options.length > 0)
    turns[asked] = { ...turns[asked]!, content: new Options(options).addTo(turns[asked]!.content) }

  const answered = scores ? withReply(turns, find(columns.reply)) : [...turns, NO_ANSWER]
  const cleaned = clean(withPictures(conversation(answered, others), pictures), steps, [])
  const { messages, tools } = (system?.trim() ? withSystemPrompt(cleaned, system) : cleaned) as Prompt
  return { messages: scores ? messages : messages.slice(0, -1), ...(tools && { tools }) }
}
