/** Converts a conversation to tokens for one model. Training and chat share it, so that they cannot disagree. */
import { type ChatRow, type Message, trainedReplies } from '../contract/dataset'
import { WhetstoneError } from '../contract/errors'
import { isObject, type Json, parseJson } from '../formats/json'
import { escapeRegExp } from '../formats/regexp'
import { attempt, RowProblem } from '../formats/row-problem'
import type { CallShape } from './calls/syntax'
import { ChatTemplate } from './chat-template'
import { ControlText } from './control-text'
import { PLAIN_TEMPLATE } from './plain-template'
import {
  checkReasoningClosed,
  extractReasoning,
  reasoningAtEnd,
  reasoningBlock,
  type ReasoningState,
  type ReasoningSyntax,
  THINK,
  withoutEmptyBlock,
} from './reasoning'
import type { Example } from './token-file'
import { withPlainTools } from './plain-tools'
import { ownCallShape } from './tool-format'
import type { Vocabulary } from './vocabulary'

export interface EncodedRow {
  /** A conversation gives one example, or several if the template rewrites earlier turns as it grows. */
  examples: Example[]
  truncated: boolean
  /** The parts of the row that the template does not render. The row is still usable without them. */
  omitted: Set<'tools'>
}

/** The prompt alone fills the length limit, so no reply token is left to train on. */
export class PromptTooLong extends RowProblem {}

/** The tags of an empty block of reasoning lie within this many tokens of a prompt's end. */
const TAIL_TOKENS = 40

export class ChatFormat {
  /** The token that the template ends a reply with. It need not be the model's EOS. */
  readonly endOfTurn: number
  readonly stopTokens: ReadonlySet<number>
  /** If the plain template is used in place of the model's own, a note for the user that says why. */
  readonly fallback: string | undefined
  /** Whether the template knows of reasoning. */
  readonly supportsReasoning: boolean
  readonly template: ChatTemplate
  /**
   * The model's `tool_use` template. As in transformers and llama.cpp, it renders the conversations that offer tools.
   */
  readonly toolTemplate: ChatTemplate | undefined
  private readonly text: ControlText
  /** The syntax of the template's own tool calls. It is undefined if the template has none that can be parsed. */
  readonly ownCall: CallShape | undefined

  constructor(private readonly vocabulary: Vocabulary) {
    this.text = new ControlText(vocabulary)
    const own = vocabulary.template?.trim() ? new ChatTemplate(vocabulary, vocabulary.template) : undefined
    const ending = own && this.text.firstControl(own.replySuffix())
    const isUntrained = ending && ending.id !== vocabulary.eos?.id && vocabulary.isUntrained(ending.id)
    const fallbackReason = !own
      ? 'has no chat template'
      : isUntrained && `has never been trained to write ${ending.text}, which its chat template ends a reply with`
    this.fallback = fallbackReason
      ? `${vocabulary.name} ${fallbackReason}. It is taken as a base model, and conversations are laid out as plain "User:" and "Assistant:" text.`
      : undefined
    this.template = fallbackReason ? new ChatTemplate(vocabulary, PLAIN_TEMPLATE) : own!
    if (vocabulary.thinking !== undefined && !this.template.switchesThinking) {
      const message = `The chat template of ${vocabulary.name} cannot turn thinking on or off.`
      throw new WhetstoneError('bad_recipe', message, 'Set `thinking` to auto.')
    }
    this.supportsReasoning = this.reasoning !== THINK || this.template.source.includes('think>')
    const end = (fallbackReason ? undefined : ending) ?? vocabulary.eos
    if (!end) {
      const message = `${vocabulary.name} has no token that ends a reply.`
      throw new WhetstoneError('unsupported_model', message, 'Choose another model.')
    }
    this.endOfTurn = end.id
    this.stopTokens = new Set([end.id, ...vocabulary.controls.filter(({ endsReply }) => endsReply).map(({ id }) => id)])
    const stops = vocabulary.controls.filter(({ id }) => this.stopTokens.has(id)).map(({ text }) => escapeRegExp(text))
    this.toolTemplate = fallbackReason ? undefined : toolTemplateOf(vocabulary)
    this.ownCall = ownCallShape(this.toolTemplate ?? this.template, new RegExp(stops.join('|')), vocabulary.isLegacy)
  }

  get contextLength(): number {
    return this.vocabulary.contextLength
  }

  get reasoning(): ReasoningSyntax {
    return this.template.reasoning
  }

  /** Whether the template starts a reply with a block of reasoning, even an empty one. */
  get thinks(): boolean {
    const question: Message = { role: 'user', content: 'Question' }
    const answered = this.template.whole({ messages: [question, { role: 'assistant', content: 'Answer' }] })
    return answered.includes(THINK.close) || this.reasoningAfter(this.prompt({ messages: [question] })) === 'opened'
  }

  reasoningAfter(prompt: number[]): ReasoningState {
    return reasoningAtEnd(this.vocabulary.detokenize(prompt.slice(-TAIL_TOKENS), []), this.reasoning)[0]
  }

  /** Tokenizes a conversation, followed by the generation prompt for the assistant's next reply. */
  prompt(chat: ChatRow): number[] {
    const prepared = this.prepare(chat)
    const rendered = this.templateFor(chat).prompt(prepared)
    this.text.checkPicturesShown(prepared.messages, rendered)
    return this.tokenizePrompt(rendered, this.contextLength)
  }

  /** Renders the prompt as text. Tools are written as they are for an agent: in plain text unless `ownCall` is set. */
  promptText(chat: ChatRow): string {
    const shown = this.ownCall ? chat : withPlainTools(chat)
    return this.templateFor(shown).prompt(this.prepare(shown))
  }

  /**
   * Tokenizes a conversation for training. Each reply is trained after exactly the tokens that `prompt` gives for the
   * messages before it. If those tokens start with the previous example, the reply extends that example, and otherwise
   * it starts a new one. Messages before the index `firstTrained` are context, and are not trained.
   */
  encode(row: ChatRow, maxLength = this.contextLength, firstTrained = 0): EncodedRow {
    const limit = Math.min(maxLength, this.contextLength)
    const { messages, tools } = this.prepare(row)
    const encoded: EncodedRow = { examples: [], truncated: false, omitted: new Set() }

    for (const index of trainedReplies(messages).filter((index) => index >= firstTrained)) {
      const answered = { messages: messages.slice(0, index + 1), tools }
      const promptText = this.templateFor(row).prompt({ messages: messages.slice(0, index), tools })
      this.text.checkPicturesShown(answered.messages, promptText)
      const prompt = this.tokenizePrompt(promptText, limit)
      encoded.truncated ||= prompt.length >= limit
      if (prompt.length >= limit) break

      checkReasoningClosed(messages[index]!)
      this.checkNothingLost(answered, encoded.omitted)
      const reply = this.tokenizeReply(this.replyText(answered, promptText), prompt, limit)
      encoded.truncated ||= prompt.length + reply.length > limit

      const tokens = Int32Array.from(prompt.concat(reply).slice(0, limit))
      const trained = new Uint8Array(tokens.length).fill(1, prompt.length)
      const earlier = encoded.examples.at(-1)
      if (earlier?.tokens.every((token, position) => token === prompt[position])) {
        trained.set(earlier.trained)
        encoded.examples.pop()
      }
      encoded.examples.push({ tokens, trained })
    }

    if (encoded.examples.length > 0) return encoded
    throw new PromptTooLong(`Its prompt alone fills the limit of ${limit} tokens, which leaves nothing to learn.`)
  }

  /**
   * Renders the last message of `chat` as the continuation of `prompt`. If the template drops the message's reasoning,
   * a block of it is put in front.
   */
  private replyText(chat: ChatRow, prompt: string): string {
    const template = this.templateFor(chat)
    const { reasoning_content = '', ...answer } = chat.messages.at(-1)!
    const bare = { ...chat, messages: chat.messages.with(-1, answer) }
    const [state] = reasoningAtEnd(prompt, this.reasoning)
    if ((state === 'closed' || this.vocabulary.thinking === false) && reasoning_content.trim() !== '') {
      throw new RowProblem("It has reasoning, but the model's prompt turns thinking off. Set `thinking` to on.")
    }
    const isOpened = state === 'opened'
    if (state === 'closed' || (reasoning_content === '' && !isOpened)) return template.reply(bare, prompt)
    if (reasoning_content !== '' && !template.rendersSame(chat, bare)) return template.reply(chat, prompt)
    const block = reasoningBlock(reasoning_content, this.reasoning, isOpened)
    return block + withoutEmptyBlock(template.reply(bare, prompt), this.reasoning)
  }

  private templateFor({ tools }: ChatRow): ChatTemplate {
    return (tools?.length && this.toolTemplate) || this.template
  }

  /** Gets messages ready for the template: separates reasoning, parses arguments, escapes, and places pictures. */
  private prepare({ messages, tools }: ChatRow): ChatRow {
    // A template that knows `<think>` tags would strip a block inside `content`, so move it to `reasoning_content`.
    const separated = messages.map((message) =>
      this.supportsReasoning || message.reasoning_content
        ? extractReasoning(extractReasoning(message, this.reasoning))
        : message,
    )
    const parsed = separated.map((message) =>
      message.tool_calls ? { ...message, tool_calls: message.tool_calls.map(withParsedArguments) } : message,
    )
    const chat = { messages: parsed, tools }
    const escaped = this.text.escape(this.templateFor(chat).rendersToolCalls ? chat : withPlainTools(chat))
    return { ...escaped, messages: escaped.messages.map((message) => this.text.placePictures(message)) }
  }

  private tokenizePrompt(rendered: string, limit: number): number[] {
    const tokens = this.text.tokenize(rendered, limit)
    const { bos, addsBos } = this.vocabulary
    // Many templates write the BOS token themselves, so add it only if it is missing.
    if (bos && addsBos && tokens[0] !== bos.id) tokens.unshift(bos.id)
    if (tokens.length === 0) throw new RowProblem("The model's chat template gives an empty prompt for it.")
    return tokens
  }

  /** Tokenizes a reply, up to and including the token that ends the turn. */
  private tokenizeReply(rendered: string, prompt: number[], limit: number): number[] {
    // SentencePiece adds a space before text. Keep it only directly after a control token, where it stands for a space
    // that the template leaves out.
    const afterControl = this.vocabulary.controls.some(({ id }) => id === prompt.at(-1))
    const tokens = this.text.tokenize(rendered, limit, !afterControl || rendered.startsWith(' '))
    const end = tokens.findIndex((token) => this.stopTokens.has(token))
    return end < 0 ? [...tokens, this.endOfTurn] : tokens.slice(0, end + 1)
  }

  /**
   * Checks that the template renders tool calls, tool results and tool definitions, since a template silently ignores
   * fields that it does not know. `chat` ends with the reply to be trained.
   */
  private checkNothingLost(chat: ChatRow, omitted: EncodedRow['omitted']): void {
    const { messages, tools } = chat
    const template = this.templateFor(chat)
    const reply = messages.at(-1)!
    const ignores = (index: number, changed: Message) =>
      template.rendersSame(chat, { messages: messages.with(index, changed), tools })
    const { tool_calls, ...withoutCalls } = reply
    const before = messages.at(-2)!

    if (tool_calls && ignores(-1, withoutCalls)) {
      throw new RowProblem("It has tool calls, which the model's chat template has no place for.")
    }
    if (tool_calls && tool_calls.length > 1 && ignores(-1, { ...reply, tool_calls: tool_calls.slice(0, -1) })) {
      throw new RowProblem("One of its replies has several tool calls, and the model's chat template has room for one.")
    }
    if (before.role === 'tool' && ignores(-2, { ...before, content: `${before.content}?` })) {
      throw new RowProblem("It has the result of a tool, which the model's chat template has no place for.")
    }
    if (tools && template.rendersSame(chat, { messages })) omitted.add('tools')
  }
}

/** A `tool_use` template that cannot be run, or that drops calls, is passed over, since the model is usable without. */
function toolTemplateOf(vocabulary: Vocabulary): ChatTemplate | undefined {
  if (!vocabulary.toolTemplate?.trim()) return undefined
  try {
    const template = new ChatTemplate(vocabulary, vocabulary.toolTemplate, true)
    return template.rendersToolCalls ? template : undefined
  } catch (error) {
    if (error instanceof WhetstoneError) return undefined
    throw error
  }
}

/** OpenAI writes a call's arguments as JSON text, and templates expect an object. */
export function withParsedArguments(call: Json): Json {
  if (!isObject(call) || !isObject(call.function) || typeof call.function.arguments !== 'string') return call
  const text = call.function.arguments
  const parsed = attempt(() => parseJson(text, 'It'))
  return parsed instanceof RowProblem ? call : { ...call, function: { ...call.function, arguments: parsed } }
}
