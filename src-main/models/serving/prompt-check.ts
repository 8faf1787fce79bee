/** Builds prompts as llama-server does, with its Jinja engine and its tokenizer, and compares them with training's. */
import type { ChatRow, Message } from '../../contract/dataset'
import type { PromptCheck } from '../../contract/export'
import { llamaCppTemplate } from '../../tensor/ggml/jinja'
import { withParsedArguments } from '../../tokenization/chat-format'
import { asGiven, reasoningSyntaxOf } from '../../tokenization/reasoning'
import type { NativeTokenizer } from '../../tokenization/tokenizer'
import { withCallIds } from '../../tokenization/tool-format'
import { asLlamaServerTool } from './served-template'

/** A request, and the tokens that it must become. */
export interface Expected {
  chat: ChatRow
  tokens: number[]
}

/** A difference is quoted with this many tokens from where it starts. */
const QUOTED_TOKENS = 8

function asLlamaServerMessage({ weight: _weight, tool_calls, ...message }: Message) {
  return tool_calls?.length ? { ...message, tool_calls: tool_calls.map(withParsedArguments) } : message
}

/** Returns the tokens of the prompt that llama-server builds for a request. Throws if the template cannot render it. */
function servedPrompt(source: string, tokenizer: NativeTokenizer, { messages, tools }: ChatRow): number[] {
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
  return tokenizer.tokenizePrompt(tokenizer.addsBos && text.startsWith(bos!) ? text.slice(bos!.length) : text)
}

function differenceOf(source: string, tokenizer: NativeTokenizer, { chat, tokens }: Expected): string | undefined {
  let served: number[]
  try {
    served = servedPrompt(source, tokenizer, chat)
  } catch (error) {
    return `Its Jinja engine stops with "${(error as Error).message.trim().split('\n').at(-1)!.slice(0, 200)}".`
  }
  const at = [...tokens, undefined].findIndex((token, index) => token !== served[index])
  if (at < 0) return undefined
  const [trained, built] = [tokens, served].map((all) => {
    const pieces = all.slice(at, at + QUOTED_TOKENS).map((token) => tokenizer.detokenize([token]))
    return JSON.stringify(pieces)
  })
  return `From token ${at + 1}, training had ${trained} and llama.cpp has ${built}.`
}

/** `source` is the export's chat template, and `tokenizer` that of the file which llama.cpp would load. */
export function comparePrompts(source: string, tokenizer: NativeTokenizer, expected: Expected[]): PromptCheck {
  const differences = expected.flatMap((each) => differenceOf(source, tokenizer, each) ?? [])
  const [difference] = differences
  return { checked: expected.length, matching: expected.length - differences.length, ...(difference && { difference }) }
}
