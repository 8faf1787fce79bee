/** The prompt that a person might write in place of training: the labels, and a few solved rows. */
import type { Message } from '../../contract/dataset'
import type { Prompt, TaskSpec } from '../../contract/task'

/** What is added to each prompt. */
export interface GoodPrompt {
  instruction: string | undefined
  /** Earlier turns, in which the assistant gives the right answers to training rows. */
  shots: Message[]
  /** The length of both as JSON, in characters. */
  size: number
}

const MAX_SHOT_CHARACTERS = 6000

/** The solved rows take at most one character for each token of context, which leaves most of it for the row. */
export function goodPromptFor({ labels, shots }: TaskSpec, contextTokens: number): GoodPrompt {
  const instruction =
    labels && ['Reply with exactly one of these labels:', ...labels.map(({ label }) => label)].join('\n')
  const chosen: Message[] = []
  for (const { messages, answer } of shots) {
    const turns = [...messages.filter(({ role }) => role !== 'system'), answer]
    const fits = JSON.stringify([...chosen, ...turns]).length <= Math.min(MAX_SHOT_CHARACTERS, contextTokens)
    // Many templates need the user and the assistant to alternate, which a greeting would break.
    if (fits && turns[0]!.role === 'user') chosen.push(...turns)
  }
  return { instruction, shots: chosen, size: (instruction?.length ?? 0) + JSON.stringify(chosen).length }
}

export function withGoodPrompt({ messages, tools }: Prompt, { instruction, shots }: GoodPrompt): Prompt {
  const own = messages[0]?.role === 'system' ? messages[0].content : undefined
  const content = [own, instruction].filter((part) => part !== undefined).join('\n\n')
  const system: Message[] = own === undefined && instruction === undefined ? [] : [{ role: 'system', content }]
  return { messages: [...system, ...shots, ...messages.slice(own === undefined ? 0 : 1)], ...(tools && { tools }) }
}
