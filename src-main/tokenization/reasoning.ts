/** Helpers for `<think>` blocks. A reply's reasoning is trained as one block, whatever the template does with it. */
import type { Message } from '../contract/dataset'
import { RowProblem } from '../formats/row-problem'

export const THINK_TAGS = ['<think>', '</think>'] as const
const [OPEN, CLOSE] = THINK_TAGS

/** Matches a prompt that ends with an open `<think>` tag, as some templates write it. */
export const OPEN_THINK_TAG = /<think>\s*$/

/**
 * Moves a `<think>` block at the start of a reply to `reasoning_content`. The opening tag may be missing, as it is in
 * output whose prompt ended with that tag.
 */
export function extractReasoning(message: Message): Message {
  const { role, content, reasoning_content } = message
  const end = role === 'assistant' ? content.indexOf(CLOSE) : -1
  const before = content.slice(0, Math.max(0, end)).trim()
  if (end < 0 || before.lastIndexOf(OPEN) > 0) return message
  return {
    ...message,
    content: content.slice(end + CLOSE.length).trimStart(),
    reasoning_content: reasoning_content ?? before.replace(OPEN, '').trim(),
  }
}

export function checkReasoningClosed({ role, content }: Message): void {
  if (role === 'assistant' && content.trimStart().startsWith(OPEN) && !content.includes(CLOSE)) {
    throw new RowProblem(`Its reasoning opens with ${OPEN} and never closes, as when a reply is cut off.`)
  }
}

/**
 * Puts a block of reasoning in front of a reply. `rendered` is the template's text for the reply without reasoning, and
 * any empty block at its start is replaced. `isOpened` means that the prompt already ends with the opening tag.
 */
export function withReasoningBlock(reasoning: string, rendered: string, isOpened: boolean): string {
  const answer = rendered.replace(/^\s*(<think>\s*)?<\/think>\s*/, '')
  return `${isOpened ? '' : `${OPEN}\n`}${reasoning.trim()}\n${CLOSE}\n\n${answer}`
}
