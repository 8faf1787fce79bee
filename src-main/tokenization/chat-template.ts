/** Renders a model's Jinja chat template, and probes it to find out what it renders and what it drops. */
import type { ChatRow, Message } from '../contract/dataset'
import { WhetstoneError } from '../contract/errors'
import { attempt, RowProblem } from '../formats/row-problem'
import { compileLegacyTemplate, compileTemplate, type RenderTemplate, withPreamble } from './jinja'
import { asGiven, reasoningAtEnd, type ReasoningSyntax, reasoningSyntaxOf, THINK, withoutEmptyBlock } from './reasoning'
import {
  callsInContent,
  namesResultsById,
  renderSampleCall,
  requiresDescriptions,
  toolsInSystemMessage,
  withCallIds,
  withDescription,
} from './tool-format'
import type { Vocabulary } from './vocabulary'

const sampleQuestion: Message = { role: 'user', content: 'Question' }
const marker = 'WhetstoneMarker'

export class ChatTemplate {
  /** The model's template, after any preamble that training needs. */
  readonly source: string
  readonly reasoning: ReasoningSyntax
  private readonly template: RenderTemplate
  private readonly options: { enable_thinking?: boolean } = {}
  private readonly needsCallIds: boolean = false
  private readonly needsDescriptions: boolean = false
  readonly takesSystem: boolean = true
  readonly rendersToolCalls: boolean

  /** A template that `needsTools` is given a list of them even when it is probed, since it may loop over the list. */
  constructor(
    private readonly vocabulary: Vocabulary,
    source: string,
    private readonly needsTools = false,
  ) {
    const { isLegacy } = vocabulary
    this.source = isLegacy ? source : withPreamble(toolsInSystemMessage(source), source)
    this.reasoning = isLegacy ? THINK : reasoningSyntaxOf(source)
    try {
      this.template = (isLegacy ? compileLegacyTemplate : compileTemplate)(this.source)
      this.prompt({ messages: [sampleQuestion] })
    } catch (error) {
      throw this.unusable(`cannot be run. ${(error as Error).message}`)
    }
    // Some templates close the `<think>` block in the generation prompt unless `enable_thinking` is set, yet render
    // past replies with no empty block. Set it for those, so that the prompt is a prefix of the finished conversation.
    const answered = { messages: [sampleQuestion, { role: 'assistant', content: marker } as const] }
    if (vocabulary.thinking !== undefined) this.options = { enable_thinking: vocabulary.thinking }
    else if (
      this.prompt({ messages: [sampleQuestion] })
        .trimEnd()
        .endsWith(THINK.close) &&
      !this.whole(answered).includes(THINK.close)
    ) {
      this.options = { enable_thinking: true }
    }
    const withSystem = attempt(() => this.prompt({ messages: [{ role: 'system', content: marker }, sampleQuestion] }))
    this.takesSystem = typeof withSystem === 'string' && withSystem.includes(marker)
    const preamble = !isLegacy && renderSampleCall(this) === undefined && callsInContent(this)
    if (preamble) this.template = compileTemplate((this.source = withPreamble(preamble, this.source)))
    this.rendersToolCalls = renderSampleCall(this) !== undefined
    this.needsCallIds = !isLegacy && namesResultsById(this)
    this.needsDescriptions = requiresDescriptions(this)
  }

  /** What `enable_thinking` must be for a prompt to be as in training. It is undefined if true and unset both serve. */
  get thinking(): 'onByDefault' | 'off' | 'unset' | undefined {
    const { enable_thinking } = this.options
    if (enable_thinking) return 'onByDefault'
    const chat = { messages: [sampleQuestion] }
    if (this.render(chat, true, { enable_thinking: true }) === this.prompt(chat)) return undefined
    return enable_thinking === false ? 'off' : 'unset'
  }

  /** Whether `enable_thinking` makes any difference to a prompt. */
  get switchesThinking(): boolean {
    const [on, off] = [true, false].map((enable_thinking) =>
      this.render({ messages: [sampleQuestion] }, true, { enable_thinking }),
    )
    return on !== off
  }

  /** Renders the conversation with the generation prompt, which opens the assistant's next reply. */
  prompt(chat: ChatRow): string {
    return this.render(chat, true)
  }

  /** Renders the conversation without the generation prompt. */
  whole(chat: ChatRow): string {
    return this.render(chat, false)
  }

  /** Returns the text that the last message of `chat` adds to `prompt`, the rendering of the messages before it. */
  reply(chat: ChatRow, prompt: string): string {
    const reply = this.continuation(prompt, chat)
    if (reply !== undefined) return reply
    // Some templates move the system prompt or the tools to the last user message, so `prompt` is not a prefix. The
    // reply's own text does not depend on them, so render it after a sample question instead.
    const shortPrompt = this.prompt({ messages: [sampleQuestion] })
    const alone = this.continuation(shortPrompt, { messages: [sampleQuestion, chat.messages.at(-1)!] })
    if (alone !== undefined) return alone
    throw this.unusable('starts a new reply differently from one in the history, so replies cannot be trained.')
  }

  /** Returns what the last message adds to its prompt, without any empty block of reasoning, if the prompt is a prefix. */
  answer(chat: ChatRow): string | undefined {
    const reply = this.continuation(this.prompt({ ...chat, messages: chat.messages.slice(0, -1) }), chat)
    return reply && withoutEmptyBlock(reply, this.reasoning)
  }

  /** What the template writes after the text of a reply. */
  replySuffix(): string {
    const text = attempt(() =>
      this.render({ messages: [sampleQuestion, { role: 'assistant', content: marker }] }, false),
    )
    return typeof text === 'string' ? (text.split(marker)[1] ?? '') : ''
  }

  /** Whether two conversations render to the same text, which means that the template drops their difference. */
  rendersSame(one: ChatRow, other: ChatRow): boolean {
    return this.render(one, false) === attempt(() => this.render(other, false))
  }

  /**
   * Returns what follows `prompt` in the whole of `chat`, or undefined if it is not a prefix. Templates are often
   * inconsistent about the white space at the end of a prompt, so that may differ.
   */
  private continuation(prompt: string, chat: ChatRow): string | undefined {
    const whole = this.whole(chat)
    if (whole.startsWith(prompt)) return whole.slice(prompt.length)
    // Some templates also end the prompt with an open or empty block, which they leave out of a finished reply.
    const starts = [prompt.trimEnd(), reasoningAtEnd(prompt, this.reasoning)[1].trimEnd()]
    const start = starts.find((text) => whole.startsWith(text))
    return start === undefined ? undefined : whole.slice(start.length).trimStart()
  }

  private render({ messages, tools }: ChatRow, add_generation_prompt: boolean, options = this.options): string {
    const linked = this.needsCallIds ? withCallIds(messages) : messages
    const described = this.needsDescriptions ? tools?.map(withDescription) : tools
    try {
      return this.template({
        messages: (this.takesSystem ? linked : withoutSystemRole(linked)).map((each) => asGiven(each, this.reasoning)),
        ...((tools || this.needsTools) && { tools: described ?? [] }),
        ...options,
        add_generation_prompt,
        bos_token: this.vocabulary.bos?.text ?? '',
        eos_token: this.vocabulary.eos?.text ?? '',
      })
    } catch (error) {
      throw new RowProblem(`The model's chat template refused it: ${(error as Error).message}`)
    }
  }

  private unusable(cause: string): WhetstoneError {
    return new WhetstoneError(
      'unsupported_model',
      `The chat template of ${this.vocabulary.name} ${cause}`,
      'Choose another model, or a newer file of this one.',
    )
  }
}

/** For a template with no system role, prepends each system prompt to the next user message. */
function withoutSystemRole(messages: Message[]): Message[] {
  let waiting: string[] = []
  return messages.flatMap((message) => {
    if (message.role === 'system') {
      waiting.push(message.content)
      return []
    }
    if (message.role !== 'user') return message
    const content = [...waiting, message.content].join('\n\n')
    waiting = []
    return { ...message, content }
  })
}
