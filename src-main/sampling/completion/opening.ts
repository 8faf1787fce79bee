/** Lays out a request's prompt as training does, and finds what follows from it for the reply. */
import type { ChatRow } from '../../contract/dataset'
import { WhetstoneError } from '../../contract/errors'
import type { CompletionRequest } from '../../contract/workers/completer'
import { attempt, RowProblem } from '../../formats/row-problem'
import { ChatFormat, withParsedArguments } from '../../tokenization/chat-format'
import { documentTokens } from '../../tokenization/encoder'
import { OPEN_THINK_TAG, THINK_TAGS } from '../../tokenization/reasoning'
import { type CallShape, plainCall, withPlainTools } from '../../tokenization/tool-format'
import type { Vocabulary } from '../../tokenization/vocabulary'
import type { Reasoning } from './reply-grammar'
import { ToolCalls } from './tool-calls'

export interface Opening {
  prompt: number[]
  maxTokens: number
  stopTokens: ReadonlySet<number>
  reasoning: Reasoning
  /** Whether the model may have learnt to reason, as its template or its tuning suggests. */
  isReasoner: boolean
  tools: ToolCalls | undefined
  /** The syntax of a call, if the reply may make one. Without `tools`, it may name any tool. */
  callShape: CallShape | undefined
}

/** An open `<think>` tag and the white space after it lie within this many tokens of a prompt's end. */
const TAIL_TOKENS = 12

export class Prompter {
  /** The formats with and without the model's template for tools. Raw text needs neither. */
  private readonly formats = new Map<boolean, ChatFormat>()

  constructor(
    private readonly vocabulary: Vocabulary,
    readonly contextLength: number,
  ) {}

  open(request: CompletionRequest): Opening {
    const { prompt, tool_choice, max_tokens = Infinity } = request
    const offered = 'text' in prompt || tool_choice === 'none' ? [] : (prompt.tools ?? [])
    const format = 'text' in prompt ? undefined : this.format(request.tool_template ?? true)
    const mayCall = offered.length > 0 || (tool_choice !== 'auto' && tool_choice !== 'none')
    const callShape = mayCall || request.unlisted_calls ? (format?.ownCall ?? plainCall) : undefined
    const tools = mayCall ? new ToolCalls(offered, callShape!, request) : undefined
    const opening =
      'text' in prompt
        ? this.openText(prompt.text)
        : this.openChat({ messages: prompt.messages, ...(tools && { tools: offered }) }, format!, request)
    const room = this.contextLength - opening.prompt.length
    if (room <= 0) throw this.tooLong()
    return { ...opening, tools, callShape, maxTokens: Math.min(max_tokens, room) }
  }

  private openText(text: string) {
    const { vocabulary } = this
    if (text.length > this.contextLength * vocabulary.longestToken) throw this.tooLong()
    const prompt = documentTokens(vocabulary, text, { ended: false })
    if (prompt.length === 0) throw new WhetstoneError('bad_request', 'There is no text to go on from.', 'Give some.')
    const stopTokens = new Set(vocabulary.controls.filter(({ endsReply }) => endsReply).map(({ id }) => id))
    return { prompt, stopTokens, reasoning: 'none', isReasoner: false } as const
  }

  private openChat(
    chat: ChatRow,
    format: ChatFormat,
    { adapter, adapter_reasons = adapter !== null }: CompletionRequest,
  ) {
    const prompt = attempt(() => format.prompt(withReadableCalls(chat, format)))
    if (prompt instanceof RowProblem) {
      const hint = 'Send a conversation in which the user and the assistant take turns.'
      throw new WhetstoneError('bad_request', `The conversation cannot be sent. ${prompt.message}`, hint)
    }
    const isOpened = OPEN_THINK_TAG.test(this.vocabulary.detokenize(prompt.slice(-TAIL_TOKENS), []))
    const isReasoner = isOpened || adapter_reasons || format.template.source.includes(THINK_TAGS[1])
    return { prompt, stopTokens: format.stopTokens, reasoning: isOpened ? 'opened' : 'possible', isReasoner } as const
  }

  private format(withToolTemplate: boolean): ChatFormat {
    const { vocabulary, formats } = this
    if (!formats.has(withToolTemplate)) {
      formats.set(
        withToolTemplate,
        new ChatFormat(withToolTemplate ? vocabulary : { ...vocabulary, toolTemplate: undefined }),
      )
    }
    return formats.get(withToolTemplate)!
  }

  private tooLong(): WhetstoneError {
    const message = `The prompt leaves no room for a reply in a context of ${this.contextLength} tokens.`
    return new WhetstoneError('limit_exceeded', message, 'Shorten it.')
  }
}

/**
 * `ChatFormat` writes tools as plain text for a template that drops calls. As for an agent, the same is done for one
 * whose calls cannot be parsed.
 */
function withReadableCalls(chat: ChatRow, { ownCall, template, toolTemplate }: ChatFormat): ChatRow {
  if (!chat.tools || ownCall || !(toolTemplate ?? template).rendersToolCalls) return chat
  const messages = chat.messages.map((each) => ({ ...each, tool_calls: each.tool_calls?.map(withParsedArguments) }))
  return withPlainTools({ ...chat, messages })
}
