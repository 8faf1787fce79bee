/**
 * Splits a reply, as it is written, into its reasoning, its answer and its tool calls. Text that may yet prove to be a
 * tag, a stop string or the start of a call is held back, so nothing that has been released is ever taken back.
 */
import { reasoningBlock, THINK } from '../../tokenization/reasoning'
import type { Framing } from './reply-grammar'
import type { ToolCalls } from './tool-calls'

export interface TextOptions {
  framing: Framing
  stop: readonly string[]
  tools: Pick<ToolCalls, 'find'> | undefined
  /** The white space to drop from the start of an answer that no reasoning precedes. */
  indent: 'none' | 'one' | 'all'
}

/** Where the longest end of `text` starts that is also the start of `sought`. */
function startOfPart(text: string, sought: string): number {
  let at = Math.max(0, text.length - sought.length + 1)
  while (!sought.startsWith(text.slice(at))) at++
  return at
}

export class ReplyText {
  reasoning = ''
  answer = ''
  /** All the text from the start of the first tool call. */
  calls = ''
  /** Whether a stop string has ended the answer. */
  isStopped = false
  /** How many characters of the text have been sorted into those parts, or dropped as tags and white space. */
  released = 0
  private held = ''
  private part: 'opening' | 'reasoning' | 'header' | 'answer' | 'calls'
  private indent: TextOptions['indent']

  constructor(private readonly options: TextOptions) {
    this.part = ({ opened: 'reasoning', possible: 'opening', none: 'header' } as const)[options.framing.start]
    this.indent = options.indent
  }

  /** The reasoning and the answer so far, with the reasoning in `<think>` tags whatever the model's own are. */
  get inThinkTags(): string {
    if (this.reasoning === '') return this.answer
    if (this.part === 'reasoning') return THINK.open + THINK.spacing[0] + this.reasoning
    return reasoningBlock(this.reasoning, THINK) + this.answer
  }

  /** Takes more text. With `isLast`, nothing is held back. */
  add(text: string, isLast = false): void {
    if (this.isStopped) return
    this.held += text
    if (this.part === 'opening') this.readOpening(isLast)
    if (this.part === 'reasoning') this.readReasoning(isLast)
    if (this.part === 'header') this.readHeader(isLast)
    if (this.part === 'answer') this.readAnswer(isLast)
    if (this.part === 'calls') this.calls += this.take(this.held.length)
  }

  private take(length: number): string {
    const taken = this.held.slice(0, length)
    this.held = this.held.slice(length)
    this.released += taken.length
    return taken
  }

  /** Takes the text before `end`, but for the white space that it ends with. */
  private takeWords(end: number): string {
    return this.take(this.held.slice(0, end).trimEnd().length)
  }

  /** Drops `tag` if the text starts with it. It returns undefined if that cannot be told yet. */
  private takeTag(tag: string, isLast: boolean): boolean | undefined {
    const start = this.held.trimStart()
    if (!start.startsWith(tag)) return isLast || !tag.startsWith(start) ? false : undefined
    this.take(this.held.indexOf(tag) + tag.length)
    return true
  }

  private readOpening(isLast: boolean): void {
    const isOpened = this.takeTag(this.options.framing.syntax.open, isLast)
    if (isOpened !== undefined) this.part = isOpened ? 'reasoning' : 'header'
  }

  private readHeader(isLast: boolean): void {
    if (this.takeTag(this.options.framing.syntax.header, isLast) !== undefined) this.part = 'answer'
  }

  private readReasoning(isLast: boolean): void {
    const { close } = this.options.framing.syntax
    const end = this.held.indexOf(close)
    const words = this.takeWords(end >= 0 ? end : isLast ? Infinity : startOfPart(this.held, close))
    this.reasoning += this.reasoning === '' ? words.trimStart() : words
    if (end < 0) return
    this.take(this.held.indexOf(close) + close.length)
    this.part = 'header'
    this.indent = 'all'
  }

  private readAnswer(isLast: boolean): void {
    if (this.indent === 'all') this.take(this.held.length - this.held.trimStart().length)
    if (this.held === '') return
    if (this.indent === 'one' && this.held.startsWith(' ')) this.take(1)
    this.indent = 'none'

    const { held, options } = this
    const call = options.tools?.find(held)
    const stopAt = Math.min(...options.stop.map((stop) => held.indexOf(stop)).filter((at) => at >= 0))
    if (call?.isCertain && call.at <= stopAt) {
      this.answer += this.takeWords(call.at)
      this.part = 'calls'
    } else if (stopAt < (isLast ? Infinity : (call?.at ?? Infinity))) {
      this.answer += this.take(stopAt)
      this.isStopped = true
    } else if (isLast) this.answer += this.take(held.length)
    else {
      const beforeCall = call ? held.slice(0, call.at).trimEnd().length : held.length
      this.answer += this.take(Math.min(beforeCall, ...options.stop.map((stop) => startOfPart(held, stop))))
    }
  }
}
