/** Scores replies with a trained reward model. Conversations are laid out by its own template and vocabulary. */
import type { Message } from '../contract/dataset'
import type { Exchange, ReplyScore, RewardSource } from '../contract/workers/scorer'
import { attempt, RowProblem } from '../formats/row-problem'
import { readAdapter } from '../models/adapters/adapter-file'
import { Lora } from '../models/adapters/lora'
import type { LanguageModel } from '../models/language-model'
import { ChatFormat, type EncodedRow } from '../tokenization/chat-format'
import { openVocabulary } from '../tokenization/vocabulary'
import { Policy } from './policy'
import type { Row } from './rows'

type Source = Omit<RewardSource, 'engine'>

export class RewardModel implements Disposable {
  private constructor(
    private readonly policy: Policy,
    private readonly format: ChatFormat,
    private readonly source: Source,
  ) {}

  /** `model` is the reward run's base model. It may carry other adapters too, and the caller disposes of it. */
  static async open(model: LanguageModel, source: Source): Promise<RewardModel> {
    const format = new ChatFormat(await openVocabulary(model.gguf.path, source))
    return new RewardModel(new Policy(model, new Lora(model, await readAdapter(source.adapter, model))), format, source)
  }

  /** Returns the scores in the order given. Replies to one prompt share its computation. */
  async scoreReplies(exchanges: readonly Exchange[], signal?: AbortSignal): Promise<ReplyScore[]> {
    const scores: ReplyScore[] = []
    const rows: (Row & { truncated: boolean })[] = []
    for (const [index, exchange] of exchanges.entries()) {
      const encoded = attempt(() => this.encode(exchange))
      if (encoded instanceof RowProblem) scores[index] = { refused: encoded.message }
      // Where the template rewrites earlier turns, only the last example holds the whole conversation.
      else rows.push({ index, examples: encoded.examples.slice(-1), truncated: encoded.truncated })
    }
    await this.policy.retryOnOutOfMemory(async () => {
      for await (const [{ index, truncated }, [values]] of this.policy.predict(rows, signal, 'score'))
        scores[index] = { score: values![0]!, truncated }
    })
    return scores
  }

  private encode({ prompt, reply, tools }: Exchange): EncodedRow {
    const { system, max_length } = this.source
    const opening: Message[] = system && prompt[0]?.role !== 'system' ? [{ role: 'system', content: system }] : []
    const messages = [...opening, ...prompt, ...reply]
    return this.format.encode({ messages, tools }, max_length, messages.length - reply.length)
  }

  [Symbol.dispose](): void {
    this.policy.tuning![Symbol.dispose]()
  }
}
