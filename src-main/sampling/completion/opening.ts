/** Lays out a request's prompt as training does, and finds what follows from it for the reply. */
import type { ChatRow } from '../../contract/dataset'
import { WhetstoneError } from '../../contract/errors'
import type { CompletionRequest } from '../../contract/workers/completer'
import { BadPicture } from '../../formats/picture-file'
import { attempt, RowProblem } from '../../formats/row-problem'
import type { CallShape } from '../../tokenization/calls/syntax'
import { type ChatFormat, withParsedArguments } from '../../tokenization/chat-format'
import { ChatFormats } from '../../tokenization/chat-formats'
import { documentTokens } from '../../tokenization/encoder'
import { THINK } from '../../tokenization/reasoning'
import { plainCall, withPlainTools } from '../../tokenization/plain-tools'
import type { Vocabulary } from '../../tokenization/vocabulary'
import type { Framing } from './reply-grammar'
import { ToolCalls } from './tool-calls'

export interface Opening {
  prompt: number[]
  maxTokens: number
  stopTokens: ReadonlySet<number>
  framing: Framing
  /** Whether the model may have learnt to reason, as its template or its tuning suggests. */
  isReasoner: boolean
  tools: ToolCalls | undefined
  /** The syntax of a call, if the reply may make one. Without `tools`, it may name any tool. */
  callShape: CallShape | undefined
}

export class Prompter {
  private readonly formats: ChatFormats

  constructor(
    private readonly vocabulary: Vocabulary,
    readonly contextLength: number,
  ) {
    this.formats = new ChatFormats(vocabulary)
  }

  open(request: CompletionRequest): Opening {
    const { prompt, tool_choice, max_tokens = Infinity } = request
    const offered = 'text' in prompt || tool_choice === 'none' ? [] : (prompt.tools ?? [])
    const format = 'text' in prompt ? undefined : this.formats.with(request)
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
    return { prompt, stopTokens, framing: { syntax: THINK, start: 'none' }, isReasoner: false } as const
  }

  private openChat(
    chat: ChatRow,
    format: ChatFormat,
    { adapter, adapter_reasons = adapter !== null }: CompletionRequest,
  ) {
    const prompt = attempt(() => format.prompt(withReadableCalls(chat, format)))
    if (prompt instanceof BadPicture) throw new WhetstoneError('bad_request', prompt.reason, prompt.hint)
    if (prompt instanceof RowProblem) {
      const hint = 'Send a conversation in which the user and the assistant take turns.'
      throw new WhetstoneError('bad_request', `The conversation cannot be sent. ${prompt.message}`, hint)
    }
    const state = format.reasoningAfter(prompt)
    const isReasoner = state === 'opened' || (state === 'possible' && (adapter_reasons || format.supportsReasoning))
    const framing: Framing = { syntax: format.reasoning, start: state === 'opened' ? state : 'possible' }
    return { prompt, stopTokens: format.stopTokens, framing, isReasoner }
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
