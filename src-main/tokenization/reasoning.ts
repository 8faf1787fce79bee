/** How each family marks its reasoning. A reply's reasoning is trained as one block, whatever the template does with it. */
import type { Message } from '../contract/dataset'
import { escapeRegExp } from '../formats/regexp'
import { RowProblem } from '../formats/row-problem'

export interface ReasoningSyntax {
  open: string
  close: string
  /** The white space that the model writes after `open`, before `close` and after `close`. */
  spacing: [string, string, string]
  /** The text that starts an answer, whether or not reasoning precedes it. */
  header: string
  /** Gives a message its reasoning in the form that the template reads, if that is not `reasoning_content`. */
  given?: (message: Omit<Message, 'reasoning_content'>, reasoning: string) => object
}

/** This is also the form of data files, of chat, and of models whose template knows nothing of reasoning. */
export const THINK: ReasoningSyntax = {
  ...{ open: '<think>', close: '</think>', spacing: ['\n', '\n', '\n\n'], header: '' },
  // LFM2.5's templates read `thinking`.
  given: (message, reasoning) => ({ ...message, reasoning_content: reasoning, thinking: reasoning }),
}

const MISTRAL: ReasoningSyntax = {
  ...{ open: '[THINK]', close: '[/THINK]', spacing: ['', '', ''], header: '' },
  given: (message, thinking) => ({
    ...message,
    content: [
      { type: 'thinking', thinking },
      { type: 'text', text: message.content },
    ],
  }),
}

const GEMMA: ReasoningSyntax = { open: '<|channel>thought', close: '<channel|>', spacing: ['\n', '\n', ''], header: '' }

/** In gpt-oss's Harmony, the reasoning and the answer are two messages, each on its own channel. */
const HARMONY: ReasoningSyntax = {
  open: '<|channel|>analysis<|message|>',
  close: '<|end|><|start|>assistant',
  spacing: ['', '', ''],
  header: '<|channel|>final<|message|>',
  given: (message, thinking) => ({ ...message, thinking }),
}

/** The syntax whose opening tag is in a template's source. */
export const reasoningSyntaxOf = (source: string) =>
  [HARMONY, GEMMA, MISTRAL].find(({ open }) => source.includes(open)) ?? THINK

/** A message as a template of this syntax takes it. Templates test for a field's presence, so no field is left empty. */
export function asGiven({ reasoning_content, tool_calls, ...rest }: Message, { given }: ReasoningSyntax): object {
  const message = { ...rest, ...(tool_calls?.length && { tool_calls }) }
  if (!reasoning_content) return message
  return given ? given(message, reasoning_content) : { ...message, reasoning_content }
}

/** Whether a prompt ends inside a block of reasoning, after an empty one, or leaves it to the model to open one. */
export type ReasoningState = 'opened' | 'closed' | 'possible'

/** Splits a prompt into the tags that it ends with, if any, and the text before them. */
export function reasoningAtEnd(prompt: string, { open, close }: ReasoningSyntax): [ReasoningState, string] {
  const at = prompt.lastIndexOf(open)
  const rest = at < 0 ? undefined : prompt.slice(at + open.length).trim()
  return rest === '' || rest === close ? [rest ? 'closed' : 'opened', prompt.slice(0, at)] : ['possible', prompt]
}

/**
 * Moves a block of reasoning at the start of a reply to `reasoning_content`. The opening tag may be missing, as it is in
 * output whose prompt ended with that tag.
 */
export function extractReasoning(message: Message, { open, close, header } = THINK): Message {
  const { role, content, reasoning_content } = message
  const end = role === 'assistant' ? content.indexOf(close) : -1
  const before = content.slice(0, Math.max(0, end)).trim()
  if (end < 0 || before.lastIndexOf(open) > 0) return message
  return {
    ...message,
    content: content
      .slice(end + close.length)
      .replace(header, '')
      .trimStart(),
    reasoning_content: reasoning_content ?? before.replace(open, '').trim(),
  }
}

export function checkReasoningClosed({ role, content }: Message): void {
  if (role === 'assistant' && content.trimStart().startsWith(THINK.open) && !content.includes(THINK.close)) {
    throw new RowProblem(`Its reasoning opens with ${THINK.open} and never closes, as when a reply is cut off.`)
  }
}

/** Drops an empty block, or the end of one, from the start of a reply. */
export const withoutEmptyBlock = (reply: string, { open, close }: ReasoningSyntax) =>
  reply.replace(new RegExp(`^\\s*(${escapeRegExp(open)}\\s*)?${escapeRegExp(close)}\\s*`), '')

/** A block of reasoning. `isOpened` means that the prompt already ends with the opening tag. */
export function reasoningBlock(reasoning: string, { open, close, spacing }: ReasoningSyntax, isOpened = false): string {
  return (isOpened ? '' : open + spacing[0]) + reasoning.trim() + spacing[1] + close + spacing[2]
}
