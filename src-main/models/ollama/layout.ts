/**
 * Ollama formats a conversation with a Go template, but a model's chat template is Jinja. To translate one, this
 * renders sample conversations of placeholder messages, and extracts the text around and between the placeholders.
 */
import type { ChatRow, Message } from '../../contract/dataset'
import { type Json, spacedJson } from '../../formats/json'
import { attempt } from '../../formats/row-problem'
import type { CallShape } from '../../tokenization/calls/syntax'
import type { ChatFormat } from '../../tokenization/chat-format'
import { type ReasoningSyntax, THINK } from '../../tokenization/reasoning'
import { describeTool, plainCall } from '../../tokenization/plain-tools'

/** `call` is an assistant message that ends with a tool call. */
type Speaker = 'user' | 'assistant' | 'call' | 'tool'
/** Two consecutive speakers. `end` is the end of the prompt, where the model's reply starts. */
export type Transition = `${Speaker} ${Speaker | 'end'}`

/** The placeholders for the system prompt and for the list of tools in a prefix. */
export const [SYSTEM, TOOLS] = ['WhetstoneSystem', 'WhetstoneTools']

export interface ChatLayout {
  /**
   * The text before the first user message, with and without a system prompt and tools. Those with tools are absent if
   * the template's way of writing tools was not recognised.
   */
  prefixes: { system: boolean; tools: boolean; text: string }[]
  /** The text between two messages. */
  separators: Partial<Record<Transition, string>>
  /** How the template writes a tool's definition, and the text between two definitions. */
  tools?: { write: (tool: Json) => string; gap: string } | undefined
  call: CallShape & { gap: string }
  /** Whether the calls are in the template's own syntax, and not in plain text. */
  hasOwnCalls: boolean
  /** Whether a tool's result is written as a JSON string, as Llama 3's template does. */
  quotesResults: boolean
  /** The tags of the block of reasoning that a reply starts with, if it has one. */
  reasoning: ReasoningSyntax | undefined
  /** The kind of conversation, if any, for which these parts do not reproduce the template's output. */
  mismatch: 'longer conversations' | 'tools' | undefined
}

const placeholder = (index: number) => `WhetstoneMessage${index}`
const sampleTools = ['whetstone_one', 'whetstone_two'].map((name) => ({
  type: 'function',
  function: { name, description: 'A tool.', parameters: { type: 'object', properties: {} } },
}))
const toolWriters = [
  describeTool,
  spacedJson,
  (tool: Json) => JSON.stringify(tool, null, 4),
  (tool: Json) => JSON.stringify(tool),
]

/** The text between the first `from` and the next `to`. Without `to`, all of the text after `from`. */
function between(text: string | undefined, from: string, to?: string): string | undefined {
  const start = text?.indexOf(from) ?? -1
  const end = to === undefined ? text?.length : text?.indexOf(to, start + from.length)
  return start < 0 || end! < 0 ? undefined : text!.slice(start + from.length, end)
}

export function findLayout(format: ChatFormat, isAgent: boolean): ChatLayout {
  const shape = format.ownCall ?? plainCall
  const callOf = (index: number) => ({
    id: 'call00000',
    type: 'function',
    function: { name: placeholder(index), arguments: {} },
  })
  const messageOf = (speaker: Speaker, index: number): Message =>
    speaker === 'call'
      ? { role: 'assistant', content: '', tool_calls: [callOf(index)] }
      : { role: speaker, content: placeholder(index) }
  function render(messages: Message[], system = false, tools = false): string | undefined {
    const opening: Message[] = system ? [{ role: 'system', content: SYSTEM }] : []
    const chat: ChatRow = { messages: [...opening, ...messages], ...(tools && { tools: sampleTools }) }
    const text = attempt(() => format.promptText(chat))
    return typeof text === 'string' ? text : undefined
  }

  // A `tool_use` template is chosen only when tools are offered.
  const needsTools = (speakers: Speaker[]) => Boolean(format.toolTemplate) && speakers.includes('call')

  const question = [messageOf('user', 0)]
  const withResult = [...question, messageOf('call', 1), { role: 'tool' as const, content: `${placeholder(2)}"` }]
  const quotesResults = Boolean(render(withResult, false, true)?.includes(`"${placeholder(2)}\\""`))
  function textOf(speaker: Speaker, index: number): string {
    if (speaker === 'call') return `${shape.before}${placeholder(index)}${shape.between}{}${shape.after}`
    return speaker === 'tool' && quotesResults ? `"${placeholder(index)}"` : placeholder(index)
  }

  const offered = render(question, false, true)
  const [tools] = toolWriters.flatMap((write) => {
    const gap = between(offered, write(sampleTools[0]!), write(sampleTools[1]!))
    return gap === undefined ? [] : { write, gap }
  })
  const listed = tools && sampleTools.map(tools.write).join(tools.gap)
  const prefixes = [true, false].flatMap((system) =>
    (tools ? [true, false] : [false]).flatMap((withTools) => {
      const text = between(render(question, system, withTools), '', placeholder(0))
      return text === undefined
        ? []
        : { system, tools: withTools, text: withTools ? text.replace(listed!, TOOLS) : text }
    }),
  )

  const separators: ChatLayout['separators'] = {}
  const conversations: Speaker[][] = [
    ['user', 'assistant', 'user'],
    ['user', 'call', 'tool'],
    ['user', 'call', 'tool', 'call', 'tool', 'assistant', 'user'],
    ['user', 'call', 'tool', 'tool', 'call', 'tool', 'assistant', 'user'],
    ['user', 'call', 'tool', 'user'],
  ]
  for (const speakers of conversations) {
    const text = render(speakers.map(messageOf), false, needsTools(speakers))
    speakers.forEach((speaker, index) => {
      const next = speakers[index + 1]
      separators[`${speaker} ${next ?? 'end'}`] ??= between(
        text,
        textOf(speaker, index),
        next && textOf(next, index + 1),
      )
    })
  }
  const twoCalls = render(
    [...question, { role: 'assistant', content: '', tool_calls: [callOf(1), callOf(2)] }, messageOf('tool', 3)],
    false,
    needsTools(['call']),
  )
  const call = { ...shape, gap: between(twoCalls, textOf('call', 1), textOf('call', 2)) ?? '\n' }

  const assemble = (speakers: Speaker[]) =>
    speakers
      .map((speaker, index) => textOf(speaker, index) + separators[`${speaker} ${speakers[index + 1] ?? 'end'}`])
      .join('')
  const reproduces = (speakers: Speaker[]) =>
    prefixes
      .filter((prefix) => prefix.tools === speakers.includes('call'))
      .every((prefix) => {
        const text = prefix.tools ? prefix.text.replace(TOOLS, () => listed!) : prefix.text
        return text + assemble(speakers) === render(speakers.map(messageOf), prefix.system, prefix.tools)
      })
  // The Go template writes arguments only as JSON. Rows of data have the template's own calls even if none can be parsed.
  const hasOtherCalls = format.ownCall
    ? Boolean(shape.notation)
    : !isAgent && (format.toolTemplate ?? format.template).rendersToolCalls
  const mismatch = !reproduces(['user', 'assistant', 'user', 'assistant', 'user'])
    ? 'longer conversations'
    : tools && !hasOtherCalls && reproduces(['user', 'call', 'tool', 'call', 'tool'])
      ? undefined
      : 'tools'
  return {
    prefixes,
    separators,
    tools,
    call,
    hasOwnCalls: Boolean(format.ownCall),
    quotesResults,
    // Ollama has its own parser for Harmony, whose reasoning is a message and not a block.
    reasoning: format.thinks || (format.reasoning !== THINK && !format.reasoning.header) ? format.reasoning : undefined,
    mismatch,
  }
}
