/** Samples an agent's actions: renders conversations as prompts, generates replies, and parses their tool calls. */
import type { Message } from '../contract/dataset'
import { type Picture, picturesIn, type Vision } from '../contract/picture'
import type { Output } from '../contract/protocol'
import type { ActionRequest, ActionSettings, samplerCalls } from '../contract/workers/sampler'
import { readGguf } from '../formats/gguf'
import { Random } from '../formats/random'
import { attempt, RowProblem } from '../formats/row-problem'
import { tilesIn } from '../formats/tile-tokens'
import { samplerSize } from '../models/sampler-size'
import { readModelSpec } from '../models/supported'
import { encodePictures } from '../models/vision/encode-pictures'
import { hasFeatures } from '../models/vision/features'
import { Device } from '../tensor/device'
import { quietenLog } from '../tensor/ggml/llama-log'
import { ChatFormat } from '../tokenization/chat-format'
import { plainCall, withPlainTools } from '../tokenization/plain-tools'
import { openVocabulary } from '../tokenization/vocabulary'
import { Context } from './context'
import { schemaGrammar, toolGrammar } from './gbnf'
import { generate } from './generate'
import { parseAction } from './parse-action'
import { framingAfter, ShownReply } from './shown-reply'

type Actions = Output<typeof samplerCalls.act>['actions']

/**
 * An actor serves one model, with the `max_length` and `max_new_tokens` that it was opened with, since they size its KV
 * cache. Calls to `act` must not overlap.
 */
export class Actor implements Disposable {
  private constructor(
    readonly context: Context,
    private readonly format: ChatFormat,
    private readonly vision: Vision | undefined,
    private readonly resources: Disposable[],
  ) {}

  static async open({ model, device, max_length, max_new_tokens, ...settings }: ActionSettings): Promise<Actor> {
    const vocabulary = await openVocabulary(model, settings)
    const resources = [vocabulary, quietenLog()]
    try {
      const format = new ChatFormat(vocabulary)
      const spec = readModelSpec(await readGguf(model))
      const size = samplerSize(spec, Math.min(max_length, format.contextLength), max_new_tokens, settings.prompts_only)
      return new Actor(await Context.open(model, device, size), format, settings.vision, resources)
    } catch (error) {
      for (const each of resources) each[Symbol.dispose]()
      throw error
    }
  }

  async act(situations: readonly ActionRequest[], settings: ActionSettings, signal?: AbortSignal): Promise<Actions> {
    const { context, format } = this
    const { temperature, seed, max_new_tokens: maxTokens } = settings
    const maxPromptTokens = Math.min(settings.max_length, format.contextLength) - maxTokens
    const shape = format.ownCall ?? plainCall

    const prepared = situations.map((situation) => {
      const { messages, unhinted, tools, actionSchema, draw } = situation
      const prompts = attempt(() =>
        [messages, ...(unhinted ? [unhinted] : [])].map((each) => this.prompt(each, situation)),
      )
      if (prompts instanceof RowProblem) return { refused: prompts.message, tooLong: false }
      const [prompt, bare = null] = prompts as [number[], number[]?]
      if (prompt.length > maxPromptTokens) {
        const refused = `Its prompt is over the ${Math.max(0, maxPromptTokens)} tokens that \`max_length\` leaves beside \`max_new_tokens\`.`
        return { refused, tooLong: true }
      }
      const framing = framingAfter(format, prompt)
      const grammar = !settings.grammar
        ? undefined
        : tools?.length
          ? toolGrammar(tools, shape, framing)
          : actionSchema && schemaGrammar(actionSchema, framing)
      return { situation, prompt, unhinted: bare, framing, grammar, random: new Random(seed, draw) }
    })

    await context.useAdapter(settings.adapter)
    const requests = prepared.filter((entry) => entry.refused === undefined)
    const unseen = requests.filter(({ prompt }) => tilesIn(prompt).some(({ name }) => !hasFeatures(name)))
    await this.encode(picturesIn(unseen.flatMap(({ situation }) => situation.messages)), settings, signal)
    const replies = await generate(context, requests, {
      temperature,
      maxTokens,
      stopTokens: format.stopTokens,
      signal,
    })

    return prepared.map((entry) => {
      if (entry.refused !== undefined) return entry
      const { prompt, unhinted, situation, framing } = entry
      const { tokens, logProbabilities, ended } = replies.shift()!
      const reply = new ShownReply(framing)
      reply.add(context.textOf(ended ? tokens.slice(0, -1) : tokens), true)
      const parsed = parseAction(reply.answer.trim(), ended, situation, shape)
      // An environment with a schema parses the text as JSON, so it is given no reasoning.
      const text = situation.actionSchema && !parsed.fault ? reply.answer : reply.text
      return {
        prompt,
        unhinted,
        tokens,
        log_probabilities: logProbabilities,
        text: text.replace(/^ /, ''),
        ended,
        ...parsed,
      }
    })
  }

  private prompt(messages: Message[], { tools }: ActionRequest): number[] {
    const chat = { messages, ...(tools?.length && { tools: tools as never[] }) }
    return this.format.prompt(this.format.ownCall ? chat : withPlainTools(chat))
  }

  /** The encoder has a device only while it runs, so that its working memory is free while replies are sampled. */
  private async encode(pictures: Picture[], settings: ActionSettings, signal?: AbortSignal): Promise<void> {
    if (pictures.length === 0) return
    using device = new Device({ device: settings.device, kernels: settings.kernels, threads: this.context.threads })
    // Progress is reported between tiles, which is when the threads can be changed.
    const report = () => device.setThreads(this.context.threads)
    await encodePictures(pictures, this.vision!, device, { signal, report })
  }

  [Symbol.dispose](): void {
    for (const each of [this.context, ...this.resources]) each[Symbol.dispose]()
  }
}
