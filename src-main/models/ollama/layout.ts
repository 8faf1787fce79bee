/**
 * Ollama lays out a conversation with a Go template, and a model comes with one in Jinja. So this finds the text that
 * the model's format puts around and between messages, by having it lay out conversations of markers.
 */
import type { ChatRow, Message } from '../../contract/dataset'
import type { Json } from '../../formats/json'
import { attempt } from '../../formats/row-problem'
import type { ChatFormat } from '../../tokenization/chat-format'
import { type CallShape, describeTool, plainCall, spacedJson } from '../../tokenization/tool-format'

/** `call` is a reply that ends with a call of a tool, and `end` is where the next reply starts. */
type Speaker = 'user' | 'assistant' | 'call' | 'tool'
export type Joint = `${Speaker} ${Speaker | 'end'}`

/** Each stands for itself in an opening. */
export const [SYSTEM, TOOLS] = ['WhetstoneSystem', 'WhetstoneTools']

export interface ChatLayout {
  /** What comes before the first question. Those with tools are absent where they could not be found. */
  openings: { system: boolean; tools: boolean; text: string }[]
  /** What comes between two messages. */
  joints: Partial<Record<Joint, string>>
  /** How a tool is written, and what lies between two. */
  tools?: { write: (tool: Json) => string; gap: string } | undefined
  call: CallShape & { gap: string }
  /** Whether a reply starts with a block of reasoning. */
  thinks: boolean
  /** Where these parts do not add up to what the format gives. */
  lost: 'longer conversations' | 'tools' | undefined
}

const mark = (index: number) => `WhetstoneMessage${index}`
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

/** What lies between the first `from` and the next `to`. Without `to`, the rest. */
function between(text: string | undefined, from: string, to?: string): string | undefined {
  const start = text?.indexOf(from) ?? -1
  const end = to === undefined ? text?.length : text?.indexOf(to, start + from.length)
  return start < 0 || end! < 0 ? undefined : text!.slice(start + from.length, end)
}

export function findLayout(format: ChatFormat): ChatLayout {
  const own = format.ownCall ?? plainCall
  // Where a prompt opens a block of reasoning, a new call first closes it, and one in the history does not.
  const shape = { ...own, before: own.before.replace(/^<\/think>\s*/, '') }
  const callOf = (index: number) => ({
    id: 'call00000',
    type: 'function',
    function: { name: mark(index), arguments: {} },
  })
  const textOf = (speaker: Speaker, index: number) =>
    speaker === 'call' ? `${shape.before}${mark(index)}${shape.between}{}${shape.after}` : mark(index)
  const messageOf = (speaker: Speaker, index: number): Message =>
    speaker === 'call'
      ? { role: 'assistant', content: '', tool_calls: [callOf(index)] }
      : { role: speaker, content: mark(index) }
  function render(messages: Message[], system = false, tools = false): string | undefined {
    const opening: Message[] = system ? [{ role: 'system', content: SYSTEM }] : []
    const chat: ChatRow = { messages: [...opening, ...messages], ...(tools && { tools: sampleTools }) }
    const text = attempt(() => format.promptText(chat))
    return typeof text === 'string' ? text : undefined
  }

  const question = [messageOf('user', 0)]
  const offered = render(question, false, true)
  const [tools] = toolWriters.flatMap((write) => {
    const gap = between(offered, write(sampleTools[0]!), write(sampleTools[1]!))
    return gap === undefined ? [] : { write, gap }
  })
  const openings = [true, false].flatMap((system) =>
    (tools ? [true, false] : [false]).flatMap((withTools) => {
      const text = between(render(question, system, withTools), '', mark(0))
      const listed = withTools && sampleTools.map(tools!.write).join(tools!.gap)
      return text === undefined ? [] : { system, tools: withTools, text: listed ? text.replace(listed, TOOLS) : text }
    }),
  )

  const joints: ChatLayout['joints'] = {}
  const conversations: Speaker[][] = [
    ['user', 'assistant', 'user'],
    ['user', 'call', 'tool'],
    ['user', 'call', 'tool', 'tool', 'call', 'tool', 'assistant', 'user'],
    ['user', 'call', 'tool', 'user'],
  ]
  for (const speakers of conversations) {
    const text = render(speakers.map(messageOf))
    speakers.forEach((speaker, index) => {
      const next = speakers[index + 1]
      joints[`${speaker} ${next ?? 'end'}`] ??= between(text, textOf(speaker, index), next && textOf(next, index + 1))
    })
  }
  const twoCalls = render([
    ...question,
    { role: 'assistant', content: '', tool_calls: [callOf(1), callOf(2)] },
    messageOf('tool', 3),
  ])
  const call = { ...shape, gap: between(twoCalls, textOf('call', 1), textOf('call', 2)) ?? '\n' }

  const pieced = (speakers: Speaker[]) =>
    speakers
      .map((speaker, index) => textOf(speaker, index) + joints[`${speaker} ${speakers[index + 1] ?? 'end'}`])
      .join('')
  const holds = (speakers: Speaker[]) =>
    openings.every(
      ({ system, tools, text }) => tools || text + pieced(speakers) === render(speakers.map(messageOf), system),
    )
  const lost = !holds(['user', 'assistant', 'user', 'assistant', 'user'])
    ? 'longer conversations'
    : tools && holds(['user', 'call', 'tool', 'call', 'tool'])
      ? undefined
      : 'tools'
  return { openings, joints, tools, call, thinks: format.thinks, lost }
}
