/** Writes one reply from the logits that it is given, a token at a time. */
import { randomInt } from 'node:crypto'
import { WhetstoneError } from '../../contract/errors'
import type { Completion, CompletionDelta, CompletionRequest, TokenLogprob } from '../../contract/workers/completer'
import { Random } from '../../formats/random'
import { markupOf } from '../../tokenization/calls/syntax'
import { chooseToken, likeliest, type Logits, logProbability, type Sampling } from './choose-token'
import { Guide } from './guide'
import type { Opening } from './opening'
import { replyGrammar } from './reply-grammar'
import { ReplyText } from './reply-text'
import type { Spelling } from './spelling'
import { splitUnlistedCalls } from './tool-calls'

/** A token's entry, and the span of the reply's characters that it completes. */
interface Entry {
  entry: TokenLogprob
  start: number
  end: number
}

export class Writer {
  private readonly sampling: Sampling
  private readonly markup: string
  private readonly guide: Guide | undefined
  private readonly unenforced: string[]
  private readonly text: ReplyText
  private readonly utf8 = new TextDecoder('utf-8', { ignoreBOM: true })
  private readonly entries: Entry[] = []
  /** How much of each part has been reported. */
  private readonly sent = { answer: 0, reasoning: 0, entries: 0 }
  private characters = 0
  private tokens = 0
  private logProbability = 0
  private hasEnded = false

  constructor(
    private readonly request: CompletionRequest,
    private readonly opening: Opening,
    private readonly spelling: Spelling,
    private readonly report: (delta: CompletionDelta) => void,
  ) {
    const { temperature, top_p: topP, seed = randomInt(2 ** 32), constraint, stop } = request
    const { tools, callShape, framing, stopTokens, maxTokens } = opening
    this.sampling = { temperature, topP, random: new Random(seed, 'reply', Math.floor(seed / 2 ** 32)) }
    const { open, close, header } = framing.syntax
    this.markup = [open, close, header, ...(callShape ? markupOf(callShape) : [])].join()
    // A model that has never reasoned should not be able to leave its constraint by opening a block.
    const { start, unenforced } = replyGrammar(
      request,
      tools,
      opening.isReasoner ? framing : { ...framing, start: 'none' },
    )
    this.guide = start && new Guide(start, spelling, stopTokens, this.markup)
    this.unenforced = unenforced
    const indent = constraint ? 'all' : 'text' in request.prompt ? 'none' : 'one'
    this.text = new ReplyText({ framing, stop, tools, indent })
    if (request.close_early && this.guide?.fits(maxTokens) === false) {
      const code = maxTokens === request.max_tokens ? 'bad_request' : 'limit_exceeded'
      const message = `No valid reply fits in ${maxTokens} tokens.`
      throw new WhetstoneError(code, message, 'Allow more tokens, or use a shorter prompt or a smaller schema.')
    }
  }

  /** Chooses the next token. It returns undefined if the reply is finished, with that token or without it. */
  next(logits: Logits): number | undefined {
    const { guide, text } = this
    const { stopTokens, maxTokens } = this.opening
    const token = this.choose(logits)
    if (token === undefined) return undefined
    this.tokens++
    this.logProbability += logProbability(logits, token)
    this.hasEnded = stopTokens.has(token)
    if (this.hasEnded) return undefined

    guide?.accept(token)
    const bytes = Buffer.from(this.spelling.bytesOf(token, this.markup), 'latin1')
    const piece = this.utf8.decode(bytes, { stream: true })
    const [start, end] = [this.characters, (this.characters += piece.length)]
    if (this.request.logprobs !== undefined) this.entries.push({ entry: this.entryFor(logits, token), start, end })
    text.add(piece)
    if (text.isStopped || this.tokens === maxTokens || guide?.isClosed) return undefined
    this.send(({ start, end }) => start < text.released && end <= text.released)
    return token
  }

  /** Reports what has been held back, and returns the whole reply. */
  finish(cachedTokens: number): Completion {
    const { text, sent, opening } = this
    text.add('', true)
    this.send(({ start }) => !text.isStopped || start < text.released)
    const { tools, callShape } = opening
    const { text: answer, calls } =
      callShape && !tools
        ? splitUnlistedCalls(text.answer, callShape)
        : { text: text.answer, calls: tools?.parse(text.calls) ?? [] }
    return {
      text: answer,
      reasoning: text.reasoning,
      tool_calls: calls,
      finish_reason: !this.hasEnded && !text.isStopped ? 'length' : calls.length > 0 ? 'tool_calls' : 'stop',
      ...this.logprobs(0, sent.entries),
      log_probability: this.logProbability,
      prompt_tokens: opening.prompt.length,
      cached_tokens: cachedTokens,
      completion_tokens: this.tokens,
      unenforced: this.unenforced,
    }
  }

  private choose({ values, logSum }: Logits): number | undefined {
    const { guide, request } = this
    if (!Number.isFinite(logSum)) {
      const message = "The model's output is not a finite number."
      throw request.adapter === null
        ? new WhetstoneError('bad_model', message, 'Download or convert it again.')
        : new WhetstoneError('diverged', message, 'Train again with a lower learning rate.')
    }
    const forced = guide?.nextForced()
    if (forced !== undefined) return forced
    const draw = () => chooseToken(values, this.sampling, guide?.allows ?? (() => true))
    const token = draw() ?? (guide?.relax() ? draw() : undefined)
    if (token === undefined) {
      const message = "The model's vocabulary has no token for a character that the reply must have."
      throw new WhetstoneError('bad_request', message, 'Change the schema or the labels, or choose another model.')
    }
    return guide && request.close_early ? guide.within(this.opening.maxTokens - this.tokens - 1, token) : token
  }

  private entryFor(logits: Logits, chosen: number): TokenLogprob {
    const describe = (token: number) => {
      const bytes = Buffer.from(this.spelling.nameOf(token), 'latin1')
      return { token: bytes.toString(), bytes: [...bytes], logprob: logProbability(logits, token) }
    }
    return { ...describe(chosen), top_logprobs: likeliest(logits.values, this.request.logprobs!).map(describe) }
  }

  private logprobs(from: number, to: number): { logprobs?: TokenLogprob[] } {
    if (this.request.logprobs === undefined) return {}
    return { logprobs: this.entries.slice(from, to).map(({ entry }) => entry) }
  }

  /** Reports the new text, and the entries of the tokens that `isReleased` passes, lest they give a stop string away. */
  private send(isReleased: (entry: Entry) => boolean): void {
    const { text, sent, entries } = this
    const first = sent.entries
    while (sent.entries < entries.length && isReleased(entries[sent.entries]!)) sent.entries++
    if (!this.request.stream) return
    const delta = { text: text.answer.slice(sent.answer), reasoning: text.reasoning.slice(sent.reasoning) }
    Object.assign(sent, { answer: text.answer.length, reasoning: text.reasoning.length })
    if (delta.text || delta.reasoning || sent.entries > first) {
      this.report({ ...delta, ...this.logprobs(first, sent.entries) })
    }
  }
}
