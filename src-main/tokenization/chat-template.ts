/** A model's Jinja template: what it writes for a prompt and for a reply, and what it leaves out. */
import { Template } from '@huggingface/jinja'
import type { ChatRow, Message } from '../contract/dataset'
import { WhetstoneError } from '../contract/errors'
import { attempt, RowProblem } from '../formats/row-problem'
import { OPENED } from './reasoning'
import type { Vocabulary } from './vocabulary'

const sampleQuestion: Message = { role: 'user', content: 'Question' }
const marker = 'WhetstoneMarker'

export class ChatTemplate {
  private readonly template: Template
  private readonly options: object = {}
  private readonly takesSystem: boolean = true

  constructor(
    private readonly vocabulary: Vocabulary,
    source: string,
  ) {
    try {
      this.template = new Template(source)
      this.prompt({ messages: [sampleQuestion] })
    } catch (error) {
      throw this.unusable(`cannot be run. ${(error as Error).message}`)
    }
    // Some close the block at once unless they are told to think, though no reply in their history has an empty one.
    const answered = { messages: [sampleQuestion, { role: 'assistant', content: marker } as const] }
    if (
      /<\/think>\s*$/.test(this.prompt({ messages: [sampleQuestion] })) &&
      !this.whole(answered).includes('</think>')
    ) {
      this.options = { enable_thinking: true }
    }
    const withSystem = attempt(() => this.prompt({ messages: [{ role: 'system', content: marker }, sampleQuestion] }))
    this.takesSystem = typeof withSystem === 'string' && withSystem.includes(marker)
  }

  /** The conversation, up to where the assistant's next reply would start. */
  prompt(chat: ChatRow): string {
    return this.render(chat, true)
  }

  /** The conversation, with no new reply begun. */
  whole(chat: ChatRow): string {
    return this.render(chat, false)
  }

  /** What follows `prompt`, the text of all but the last message, when the last message is added. */
  reply(chat: ChatRow, prompt: string): string {
    const reply = continuation(prompt, this.render(chat, false))
    if (reply !== undefined) return reply
    // Some templates move the system prompt or the tools to the newest question. A reply reads the same without them.
    const shortPrompt = this.prompt({ messages: [sampleQuestion] })
    const alone = continuation(shortPrompt, this.render({ messages: [sampleQuestion, chat.messages.at(-1)!] }, false))
    if (alone !== undefined) return alone
    throw this.unusable('starts a new reply differently from one in the history, so replies cannot be trained.')
  }

  /** What the template writes after the text of a reply. */
  closing(): string {
    const text = attempt(() =>
      this.render({ messages: [sampleQuestion, { role: 'assistant', content: marker }] }, false),
    )
    return typeof text === 'string' ? (text.split(marker)[1] ?? '') : ''
  }

  /** True when two conversations come out the same, so that what tells them apart is lost. */
  confuses(one: ChatRow, other: ChatRow): boolean {
    return this.render(one, false) === attempt(() => this.render(other, false))
  }

  private render({ messages, tools }: ChatRow, add_generation_prompt: boolean): string {
    try {
      return this.template.render({
        messages: this.takesSystem ? messages : withoutSystemRole(messages),
        ...(tools && { tools }),
        ...this.options,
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

/** Templates are often careless about the white space that ends a prompt. */
function continuation(prompt: string, whole: string): string | undefined {
  if (whole.startsWith(prompt)) return whole.slice(prompt.length)
  // Some also open a block of reasoning there, which a finished reply does not have.
  const start = [prompt.trimEnd(), prompt.replace(OPENED, '').trimEnd()].find((text) => whole.startsWith(text))
  return start === undefined ? undefined : whole.slice(start.length).trimStart()
}

/** For a template with no system role: a system prompt opens the user's next message. */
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
