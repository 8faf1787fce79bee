/** Chooses an agent's actions: from conversations to prompts, through the sampler, and back to text and calls. */
import type { Message } from '../contract/dataset'
import type { Output } from '../contract/protocol'
import {
  type ActionSettings,
  cacheCells,
  MAX_SEQUENCES,
  type samplerCalls,
  type Situation,
} from '../contract/workers/sampler'
import { Random } from '../formats/random'
import { attempt, RowProblem } from '../formats/row-problem'
import { quietenLog } from '../tensor/ggml/llama-log'
import { ChatFormat } from '../tokenization/chat-format'
import { plainCall, withPlainTools } from '../tokenization/tool-format'
import { openVocabulary } from '../tokenization/vocabulary'
import { Context } from './context'
import { schemaGrammar, toolGrammar } from './gbnf'
import { generate } from './generate'
import { readAction } from './reading'

type Actions = Output<typeof samplerCalls.act>['actions']

/** It serves one model at one `max_length` and `max_new_tokens`, one call at a time. */
export class Actor implements Disposable {
  private constructor(
    readonly context: Context,
    private readonly format: ChatFormat,
    private readonly held: Disposable[],
  ) {}

  static async open({ model, device, max_length, max_new_tokens }: ActionSettings): Promise<Actor> {
    const vocabulary = await openVocabulary(model)
    const held = [vocabulary, quietenLog()]
    try {
      const format = new ChatFormat(vocabulary)
      const cells = cacheCells(Math.min(max_length, format.contextLength), max_new_tokens)
      return new Actor(await Context.open(model, device, { cells, sequences: 2 * MAX_SEQUENCES + 1 }), format, held)
    } catch (error) {
      for (const each of held) each[Symbol.dispose]()
      throw error
    }
  }

  async act(situations: readonly Situation[], settings: ActionSettings, signal?: AbortSignal): Promise<Actions> {
    const { context, format } = this
    const { temperature, seed, max_new_tokens: mostTokens } = settings
    const room = Math.min(settings.max_length, format.contextLength) - mostTokens
    const shape = format.ownCall ?? plainCall

    const prepared = situations.map((situation) => {
      const { messages, unhinted, tools, actionSchema, draw } = situation
      const prompts = attempt(() =>
        [messages, ...(unhinted ? [unhinted] : [])].map((each) => this.prompt(each, situation)),
      )
      if (prompts instanceof RowProblem) return { refused: prompts.message, tooLong: false }
      const [prompt, bare = null] = prompts as [number[], number[]?]
      if (prompt.length > room) {
        const refused = `Its prompt is over the ${Math.max(0, room)} tokens that \`max_length\` leaves beside \`max_new_tokens\`.`
        return { refused, tooLong: true }
      }
      const grammar = !settings.grammar
        ? undefined
        : tools?.length
          ? toolGrammar(tools, shape)
          : actionSchema && schemaGrammar(actionSchema)
      return { situation, prompt, unhinted: bare, grammar, random: new Random(seed, draw) }
    })

    await context.useAdapter(settings.adapter)
    const requests = prepared.filter((entry) => entry.refused === undefined)
    const replies = await generate(context, requests, {
      temperature,
      mostTokens,
      stopTokens: format.stopTokens,
      signal,
    })

    return prepared.map((entry) => {
      if (entry.refused !== undefined) return entry
      const { prompt, unhinted, situation } = entry
      const { tokens, logProbabilities, ended } = replies.shift()!
      const text = context.textOf(ended ? tokens.slice(0, -1) : tokens)
      const reading = readAction(text.trim(), ended, situation, shape)
      return {
        prompt,
        unhinted,
        tokens,
        log_probabilities: logProbabilities,
        text: text.replace(/^ /, ''),
        ended,
        ...reading,
      }
    })
  }

  private prompt(messages: Message[], { tools }: Situation): number[] {
    const chat = { messages, ...(tools?.length && { tools: tools as never[] }) }
    return this.format.prompt(this.format.ownCall ? chat : withPlainTools(chat))
  }

  [Symbol.dispose](): void {
    for (const each of [this.context, ...this.held]) each[Symbol.dispose]()
  }
}
