/** Prompts and replies of preference data, whose cells may hold either text or messages. */
import type { Message } from '../../contract/dataset'
import { withoutPictureMarks } from '../../contract/picture'
import { attempt, quoted, RowProblem } from '../../formats/row-problem'
import type { Cell } from './cell'
import { findCell, textOf } from './columns'
import { replyIn, userMessage } from './conversation'
import { historyOf } from './history'
import { messagesIn } from './messages'

/** Returns a row's prompt as messages, or undefined if the row has no column for a prompt. */
export function promptOf(cells: Cell[]): Message[] | undefined {
  const instruction = findCell(cells, 'instruction')
  const cell =
    findCell(cells, 'prompt', instruction ? 'instruction' : 'input') ?? findCell(cells, 'messages', 'conversations')
  if (!cell) return undefined
  const details = [instruction && findCell(cells, 'input'), findCell(cells, 'context')]
  return messagesIn(cell) ?? [...historyOf(cells), userMessage(cell, details)]
}

/** Parses a transcript of the form `\n\nHuman: …\n\nAssistant: …`. */
function transcript(text: string): Message[] | undefined {
  const [before, ...parts] = `\n\n${text.trimStart()}`.split(/\n\n(Human|Assistant): ?/)
  if (before !== '' || parts[0] !== 'Human') return undefined
  return parts.flatMap((speaker, index) =>
    index % 2 === 0 ? { role: speaker === 'Human' ? 'user' : 'assistant', content: parts[index + 1]! } : [],
  )
}

/**
 * Joins the row's prompt to a chosen or rejected side that does not start with the assistant. Such a side may repeat
 * the prompt or continue from it, and is an error if it does neither.
 */
function withPrompt(side: Message[], reply: Cell, cells: Cell[]): Message[] {
  const prompt = reply.reads.tentatively(() => attempt(() => promptOf(cells)))
  if (!prompt || prompt instanceof RowProblem) return side
  const asked = prompt.filter(({ role }) => role === 'user').map(({ content }) => withoutPictureMarks(content))[0]
  if (
    asked === undefined ||
    side.some(({ role, content }) => role === 'user' && withoutPictureMarks(content) === asked)
  ) {
    return side[0]!.role === 'system' ? side : [...prompt.filter(({ role }) => role === 'system'), ...side]
  }
  if (prompt.at(-1)!.role === 'assistant') return [...prompt, ...side]
  throw new RowProblem(`${quoted(reply.path)} opens with a question that is not the row's prompt.`)
}

/**
 * Returns the whole conversation that ends with the reply in a cell. The cell may hold the whole conversation, or only
 * what follows the row's prompt.
 */
export function conversationTo(reply: Cell, cells: Cell[]): Message[] {
  const listed = messagesIn(reply)
  if (listed?.[0] && listed[0].role !== 'assistant') return withPrompt(listed, reply, cells)
  if (listed ? listed.length === 0 : replyIn(reply).trim() === '')
    throw new RowProblem(`${quoted(reply.path)} is empty.`)
  const prompt = promptOf(cells)
  if (prompt) return [...prompt, ...(listed ?? [{ role: 'assistant' as const, content: replyIn(reply) }])]
  // Without a prompt column, only a transcript can be split. The common prefix of two plain texts is no guide to the
  // prompt, since they may diverge in the middle of a word.
  const whole = listed ? undefined : transcript(textOf(reply))
  if (whole) return whole
  throw new RowProblem(`It has no prompt, and ${quoted(reply.path)} is not a whole conversation.`)
}
