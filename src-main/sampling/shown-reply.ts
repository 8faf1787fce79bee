/**
 * Chat, agents' transcripts and data files all hold reasoning in `<think>` tags. This rewrites the reply of a model that
 * marks it in another way, or whose prompt holds the opening tag.
 */
import type { ChatFormat } from '../tokenization/chat-format'
import { THINK } from '../tokenization/reasoning'
import type { Framing } from './completion/reply-grammar'
import { ReplyText } from './completion/reply-text'

export function framingAfter(format: ChatFormat, prompt: number[]): Framing {
  const state = format.reasoningAfter(prompt)
  return { syntax: format.reasoning, start: state === 'closed' || !format.supportsReasoning ? 'none' : state }
}

export class ShownReply {
  private readonly parts: ReplyText
  private readonly isRewritten: boolean
  /** The reply so far. It only ever grows. */
  text = ''

  constructor(framing: Framing = { syntax: THINK, start: 'none' }) {
    this.parts = new ReplyText({ framing, stop: [], tools: undefined, indent: 'none' })
    this.isRewritten = framing.syntax !== THINK || framing.start === 'opened'
  }

  /** The reply without its reasoning. */
  get answer(): string {
    return this.parts.answer
  }

  /** Takes more of the model's text, and returns what that adds to `text`. With `isLast`, nothing is held back. */
  add(written: string, isLast = false): string {
    this.parts.add(written, isLast)
    const added = this.isRewritten ? this.parts.inThinkTags.slice(this.text.length) : written
    this.text += added
    return added
  }
}
