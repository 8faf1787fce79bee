/** Renders a model's Jinja chat template, and probes it to find out what it renders and what it drops. */
import { Template } from '@huggingface/jinja'
import type { ChatRow, Message } from '../contract/dataset'
import { WhetstoneError } from '../contract/errors'
import { attempt, RowProblem } from '../formats/row-problem'
import { OPEN_THINK_TAG } from './reasoning'
import { renderSampleCall } from './tool-format'
import type { Vocabulary } from './vocabulary'

const sampleQuestion: Message = { role: 'user', content: 'Question' }
const marker = 'WhetstoneMarker'

export class ChatTemplate {
  private readonly template: Template
  private readonly options: object = {}
  readonly takesSystem: boolean = true
  readonly rendersToolCalls: boolean

  /** A template that `needsTools` is given a list of them even when it is probed, since it may loop over the list. */
  constructor(
    private readonly vocabulary: Vocabulary,
    readonly source: string,
    private readonly needsTools = false,
  ) {
    try {
      this.template = new Template(needsTools ? withLenientTrim(source) : source)
      this.prompt({ messages: [sampleQuestion] })
    } catch (error) {
      throw this.unusable(`cannot be run. ${(error as Error).message}`)
    }
    // Some templates close the `<think>` block in the generation prompt unless `enable_thinking` is set, yet render
    // past replies with no empty block. Set it for those, so that the prompt is a prefix of the finished conversation.
    const answered = { messages: [sampleQuestion, { role: 'assistant', content: marker } as const] }
    if (
      /<\/think>\s*$/.test(this.prompt({ messages: [sampleQuestion] })) &&
      !this.whole(answered).includes('</think>')
    ) {
      this.options = { enable_thinking: true }
    }
    const withSystem = attempt(() => this.prompt({ messages: [{ role: 'system', content: marker }, sampleQuestion] }))
    this.takesSystem = typeof withSystem === 'string' && withSystem.includes(marker)
    this.rendersToolCalls = renderSampleCall(this) !== undefined
  }

  /** What `enable_thinking` must be for a prompt to be as in training. It is undefined if true and unset both serve. */
  get thinking(): 'onByDefault' | 'unset' | undefined {
    if ('enable_thinking' in this.options) return 'onByDefault'
    const chat = { messages: [sampleQuestion] }
    return this.render(chat, true, { enable_thinking: true }) === this.prompt(chat) ? undefined : 'unset'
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
    const reply = continuation(prompt, this.render(chat, false))
    if (reply !== undefined) return reply
    // Some templates move the system prompt or the tools to the last user message, so `prompt` is not a prefix. The
    // reply's own text does not depend on them, so render it after a sample question instead.
    const shortPrompt = this.prompt({ messages: [sampleQuestion] })
    const alone = continuation(shortPrompt, this.render({ messages: [sampleQuestion, chat.messages.at(-1)!] }, false))
    if (alone !== undefined) return alone
    throw this.unusable('starts a new reply differently from one in the history, so replies cannot be trained.')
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

  private render({ messages, tools }: ChatRow, add_generation_prompt: boolean, options = this.options): string {
    try {
      return this.template.render({
        messages: this.takesSystem ? messages : withoutSystemRole(messages),
        ...((tools || this.needsTools) && { tools: tools ?? [] }),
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

/**
 * Returns what follows `prompt` in `whole`, or undefined if it is not a prefix. Templates are often inconsistent about
 * the white space at the end of a prompt, so that may differ.
 */
function continuation(prompt: string, whole: string): string | undefined {
  if (whole.startsWith(prompt)) return whole.slice(prompt.length)
  // Some templates also end the prompt with `<think>`, which they leave out of a finished reply.
  const start = [prompt.trimEnd(), prompt.replace(OPEN_THINK_TAG, '').trimEnd()].find((text) => whole.startsWith(text))
  return start === undefined ? undefined : whole.slice(start.length).trimStart()
}

/**
 * Hermes's `tool_use` template trims the description of a parameter that may have none. Python and llama.cpp give empty
 * text for that, and this engine would throw.
 */
const withLenientTrim = (source: string) =>
  source.replace(/\.description\s*\|\s*trim\b/g, ".description | default('') | trim")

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
