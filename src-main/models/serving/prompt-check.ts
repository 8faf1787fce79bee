/** Builds prompts as llama-server does, with its Jinja engine and its tokenizer, and compares them with training's. */
import type { ChatRow, Message } from '../../contract/dataset'
import type { PromptCheck } from '../../contract/export'
import { type Picture, picturesIn, type Vision } from '../../contract/picture'
import { isTileToken } from '../../formats/tile-tokens'
import { llamaCppTemplate } from '../../tensor/ggml/jinja'
import { withParsedArguments } from '../../tokenization/chat-format'
import { joinTexts, layOut } from '../../tokenization/pictures/tiles'
import { asGiven, reasoningSyntaxOf } from '../../tokenization/reasoning'
import type { NativeTokenizer } from '../../tokenization/tokenizer'
import { withCallIds } from '../../tokenization/tool-format'
import { MEDIA_MARKER, withMediaMarkers } from './media-marker'
import { asLlamaServerTool } from './served-template'

/** A request, and the tokens that it must become. */
export interface Expected {
  chat: ChatRow
  tokens: number[]
}

/** `source` is the export's chat template, and `tokenizer` that of the file which llama.cpp would load. */
interface Runtime {
  source: string
  tokenizer: NativeTokenizer
  vision: Vision | undefined
}

/** A difference is quoted with this many tokens from where it starts. */
const QUOTED_TOKENS = 8

function asLlamaServerMessage(given: Message) {
  const {
    weight: _weight,
    pictures: _pictures,
    tool_calls,
    ...message
  } = { ...given, content: withMediaMarkers(given) }
  return tool_calls?.length ? { ...message, tool_calls: tool_calls.map(withParsedArguments) } : message
}

/** Tokenizes as llama.cpp's mtmd does: each stretch of text by itself, and between them the layout of each picture. */
function tokenizeWithPictures(text: string, pictures: Picture[], { tokenizer, vision }: Runtime): number[] {
  if (pictures.length === 0) return tokenizer.tokenizePrompt(text)
  const [first, ...stretches] = text.split(MEDIA_MARKER)
  if (stretches.length !== pictures.length)
    throw new Error(`The prompt has places for ${stretches.length} of ${pictures.length} pictures`)
  const continuing = (part: string) => tokenizer.tokenizePrompt(part).slice(tokenizer.addsBos ? 1 : 0)
  const rest = stretches.flatMap((stretch, index) => {
    const layout = joinTexts(layOut(pictures[index]!, vision!))
    return [
      ...layout.flatMap((part) => (typeof part === 'string' ? continuing(part) : part.tokens)),
      ...continuing(stretch),
    ]
  })
  return [...tokenizer.tokenizePrompt(first!), ...rest]
}

/** Returns the tokens of the prompt that llama-server builds for a request. Throws if the template cannot render it. */
function servedPrompt(runtime: Runtime, { messages, tools }: ChatRow): number[] {
  const { source, tokenizer } = runtime
  const [bos, eos] = [tokenizer.bos, tokenizer.eos].map((id) => (id === null ? '' : tokenizer.detokenize([id])))
  const linked = source.includes('tool_call_id') ? withCallIds(messages) : messages
  const text = llamaCppTemplate(source).render({
    messages: linked.map((message) => asGiven(asLlamaServerMessage(message), reasoningSyntaxOf(source))),
    ...(tools?.length && { tools: tools.map(asLlamaServerTool) }),
    add_generation_prompt: true,
    enable_thinking: true,
    date_string: new Date().toLocaleDateString('en-GB', { day: '2-digit', month: 'short', year: 'numeric' }),
    bos_token: bos,
    eos_token: eos,
  })
  const withoutBos = tokenizer.addsBos && text.startsWith(bos!) ? text.slice(bos!.length) : text
  return tokenizeWithPictures(withoutBos, picturesIn(messages), runtime)
}

function differenceOf(runtime: Runtime, { chat, tokens }: Expected): string | undefined {
  let served: number[]
  try {
    served = servedPrompt(runtime, chat)
  } catch (error) {
    return `Its Jinja engine stops with "${(error as Error).message.trim().split('\n').at(-1)!.slice(0, 200)}".`
  }
  const at = [...tokens, undefined].findIndex((token, index) => token !== served[index])
  if (at < 0) return undefined
  const [trained, built] = [tokens, served].map((all) => {
    const pieces = all
      .slice(at, at + QUOTED_TOKENS)
      .map((token) => (isTileToken(token) ? '[picture]' : runtime.tokenizer.detokenize([token])))
    return JSON.stringify(pieces)
  })
  return `From token ${at + 1}, training had ${trained} and llama.cpp has ${built}.`
}

export function comparePrompts(
  source: string,
  tokenizer: NativeTokenizer,
  expected: Expected[],
  vision?: Vision,
): PromptCheck {
  const differences = expected.flatMap((each) => differenceOf({ source, tokenizer, vision }, each) ?? [])
  const [difference] = differences
  return { checked: expected.length, matching: expected.length - differences.length, ...(difference && { difference }) }
}
