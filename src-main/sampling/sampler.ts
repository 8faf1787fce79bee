/** Chat with one model and, optionally, one adapter. The prompt and the stop tokens are those that training used. */
import { randomInt } from 'node:crypto'
import { basename } from 'node:path'
import type { Llama, LlamaContextSequence, LlamaModel, Token } from 'node-llama-cpp'
import type { z } from 'zod'
import type { ChatReply, ChatRequest } from '../contract/chat'
import type { Message } from '../contract/dataset'
import { WhetstoneError } from '../contract/errors'
import type { TemplateSettings } from '../contract/template-settings'
import { attempt, RowProblem } from '../formats/row-problem'
import { mayHaveGpu } from '../tensor/ggml/libraries'
import type { ChatFormat } from '../tokenization/chat-format'
import { ChatFormats } from '../tokenization/chat-formats'
import { documentTokens } from '../tokenization/encoder'
import { readModelHeader, type Vocabulary, vocabularyOf } from '../tokenization/vocabulary'
import { explainingFailure, loadModel, openLlama, tokenizerOf } from './node-llama'
import { type Pieces, ReplyDecoder } from './reply-decoder'
import { framingAfter, ShownReply } from './shown-reply'

export interface ReplyOptions {
  threads: number
  signal: AbortSignal
  onText: (text: string) => void
}

/** The context starts at this many tokens and grows with the conversation, since a full-size one can take gigabytes. */
const MIN_CONTEXT = 1024
/** A long prompt is prefilled this many tokens at a time, so that it can be cancelled between chunks. */
const PREFILL_CHUNK = 128
/** Seeds stay below this, since llama.cpp treats the largest 32-bit value as a request for a random seed. */
const SEED_LIMIT = 2 ** 32 - 1

/** A control token has no text, unless it is one of `tags`. */
function piecesOf(model: LlamaModel, tags: string[]): Pieces {
  const { model: tokenizer, tokens } = model.fileInfo.metadata.tokenizer.ggml
  return {
    tokenizer,
    textOf: (token) => tokens[token] ?? '',
    kindOf(token) {
      const { normal, byte, userDefined } = model.getTokenAttributes(token as Token)
      if (userDefined || tags.includes(tokens[token]!)) return 'verbatim'
      if (byte) return 'byte'
      return normal ? 'normal' : 'control'
    },
  }
}

/**
 * Whether the sequence can be cut back to what it shares with `tokens`. A recurrent state cannot be, and node-llama-cpp
 * would compute it again in one call that cannot be cancelled. For a sliding window it checks only that the cut itself
 * is still in the cache, and not the keys before it.
 */
function canCutBack(sequence: LlamaContextSequence, tokens: Token[]): boolean {
  const { swaSize: window, isRecurrent, isHybrid } = sequence.model.fileInsights
  const shared = sequence.compareContextTokens(tokens).firstDifferentIndex
  if (shared === sequence.nextTokenIndex) return true
  if (isRecurrent || isHybrid) return false
  return !window || sequence.stateCellsStartIndex <= Math.max(0, shared - window)
}

export class Sampler implements AsyncDisposable {
  private readonly formats: ChatFormats
  private cache: { sequence: LlamaContextSequence; threads: number } | undefined

  private constructor(
    private readonly llama: Llama,
    private readonly model: LlamaModel,
    private readonly vocabulary: Vocabulary,
    private readonly adapter: string | null,
  ) {
    this.formats = new ChatFormats(vocabulary)
  }

  /** `model` and `adapter` are paths of GGUF files. */
  static async open(model: string, adapter: string | null): Promise<Sampler> {
    const header = await readModelHeader(model)
    const llama = await openLlama(mayHaveGpu() && 'auto')
    try {
      const loaded = await loadModel(llama, model)
      return new Sampler(llama, loaded, vocabularyOf(header, tokenizerOf(loaded)), adapter)
    } catch (error) {
      await llama.dispose()
      throw error
    }
  }

  /** Generates a reply. Calls must not overlap. If cancelled, it returns the text so far. */
  async reply(
    request: z.output<typeof ChatRequest> & TemplateSettings,
    { threads, signal, onText }: ReplyOptions,
  ): Promise<ChatReply> {
    const format = request.raw ? undefined : this.formats.with(request)
    const prompt = this.promptFor(request.messages, format)
    const budget = Math.min(request.max_tokens, this.vocabulary.contextLength - prompt.length)
    const sequence = await this.sequenceFor(prompt.length + budget, threads)

    // Rounding depends on the batch size, so a reply that must be reproducible starts from an empty KV cache.
    const repeatable = request.seed !== undefined || request.temperature === 0
    const known = prompt.slice(0, -1)
    await sequence.adaptStateToTokens(!repeatable && canCutBack(sequence, known) ? known : [], false)
    const unread = prompt.slice(sequence.nextTokenIndex)
    while (unread.length > PREFILL_CHUNK && !signal.aborted) {
      await sequence.evaluateWithoutGeneratingNewTokens(unread.splice(0, PREFILL_CHUNK))
    }
    if (signal.aborted) return { text: '', stopped: false }

    // There is no repetition penalty, since it would suppress the very phrases that a fine-tune teaches.
    const tokens = sequence.evaluate(unread, {
      temperature: request.temperature,
      topK: 40,
      topP: 0.95,
      seed: (request.seed ?? randomInt(SEED_LIMIT)) % SEED_LIMIT,
      yieldEogToken: true,
    })
    const decoder = new ReplyDecoder(
      piecesOf(this.model, format ? [format.reasoning.open, format.reasoning.close] : []),
    )
    const reply = new ShownReply(format && framingAfter(format, prompt))
    const show = (text: string) => text !== '' && onText(text)
    let stopped = false
    let count = 0
    for await (const token of tokens) {
      stopped = format ? format.stopTokens.has(token) : this.model.isEogToken(token)
      if (!stopped) show(reply.add(decoder.next(token)))
      if (stopped || ++count === budget || signal.aborted) break
    }
    show(reply.add('', true))
    return { text: reply.text, stopped }
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.model.dispose()
    await this.llama.dispose()
  }

  private promptFor(messages: Message[], format: ChatFormat | undefined): Token[] {
    const text = messages.map(({ content }) => content).join('')
    const prompt = format
      ? attempt(() => format.prompt({ messages }))
      : documentTokens(this.vocabulary, text, { ended: false })
    if (prompt instanceof RowProblem) {
      const hint = 'Start a new conversation, in which the user and the assistant take turns.'
      throw new WhetstoneError('bad_request', `The conversation cannot be sent. ${prompt.message}`, hint)
    }
    if (prompt.length === 0)
      throw new WhetstoneError('bad_request', 'There is no text to go on from.', 'Type a few words.')
    if (prompt.length < this.vocabulary.contextLength) return prompt as Token[]
    throw new WhetstoneError(
      'limit_exceeded',
      `The conversation leaves no room for a reply in this model's context of ${this.vocabulary.contextLength} tokens.`,
      'Start a new conversation, or shorten the message.',
    )
  }

  /**
   * Returns a sequence with room for `length` tokens, so that node-llama-cpp never shifts the context, which would drop
   * the start of the conversation.
   */
  private async sequenceFor(length: number, threads: number): Promise<LlamaContextSequence> {
    if (this.cache?.threads === threads && this.cache.sequence.contextSize >= length) return this.cache.sequence
    await this.cache?.sequence.context.dispose()
    this.cache = undefined

    const { adapter } = this
    const rounded = Math.max(MIN_CONTEXT, 2 ** Math.ceil(Math.log2(length)))
    const contextSize = Math.min(rounded, this.vocabulary.contextLength)
    const context = await explainingFailure(
      () => this.model.createContext({ contextSize, threads, lora: adapter ?? undefined, failedCreationRemedy: false }),
      (reason) =>
        adapter === null
          ? new WhetstoneError('bad_model', `llama.cpp could not run the model: ${reason}`, 'Choose another model.')
          : new WhetstoneError(
              'bad_adapter',
              `llama.cpp could not apply ${basename(adapter)}: ${reason}`,
              'Use the adapter with the model that it was trained on, or train again.',
            ),
    )
    this.cache = { sequence: context.getSequence(), threads }
    return this.cache.sequence
  }
}
