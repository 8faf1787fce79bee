/** A reply's reasoning is trained as one block, whatever the template does with it. */
import type { Message } from '../contract/dataset'
import { RowProblem } from '../formats/row-problem'

const [OPEN, CLOSE] = ['<think>', '</think>']

/** Some templates end a prompt with an open block. */
export const OPENED = /<think>\s*$/

/** Moves a block at the start of a reply to `reasoning_content`. Output that was prompted with the opening tag has only the closing one. */
export function withReasoningApart(message: Message): Message {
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

export function checkBalanced({ role, content }: Message): void {
  if (role === 'assistant' && content.trimStart().startsWith(OPEN) && !content.includes(CLOSE)) {
    throw new RowProblem(`Its reasoning opens with ${OPEN} and never closes, as when a reply is cut off.`)
  }
}

/** `rendered` is the template's own form of the reply without its reasoning, which may start with an empty block. */
export function withBlock(reasoning: string, rendered: string, isOpened: boolean): string {
  const answer = rendered.replace(/^\s*(<think>\s*)?<\/think>\s*/, '')
  return `${isOpened ? '' : `${OPEN}\n`}${reasoning.trim()}\n${CLOSE}\n\n${answer}`
}
