/** The prompt that a person might write in place of training: the labels, and a few solved rows. */
import type { Message } from '../../contract/dataset'
import { picturesIn, type Vision } from '../../contract/picture'
import type { Prompt, TaskSpec } from '../../contract/task'
import { tilesOf } from '../../tokenization/pictures/tiles'

/** What is added to each prompt. */
export interface GoodPrompt {
  instruction: string | undefined
  /** Earlier turns, in which the assistant gives the right answers to training rows. */
  shots: Message[]
  /** The length of both as JSON, in characters. */
  size: number
  /** The tokens of the pictures in `shots`. Their features were cached when the rows were trained on. */
  pictureTokens: number
}

const MAX_SHOT_CHARACTERS = 6000
/** Every row attends to these tokens, and a small model is confused by many pictures. */
const MAX_PICTURE_TOKENS = 512

const lengthOf = (messages: Message[]) => JSON.stringify(messages.map(({ pictures: _, ...text }) => text)).length

/**
 * The solved rows take at most one character for each token of context, which leaves most of it for the row. Labels
 * get no solved rows with pictures: the few that are affordable would show only some labels, and draw replies to those.
 */
export function goodPromptFor({ labels, shots }: TaskSpec, contextTokens: number, vision?: Vision): GoodPrompt {
  const instruction =
    labels && ['Reply with exactly one of these labels:', ...labels.map(({ label }) => label)].join('\n')
  const tokensOf = (messages: Message[]) =>
    picturesIn(messages).flatMap((picture) => tilesOf(picture, vision!).flatMap(({ tokens }) => tokens)).length
  const mostTokens = labels ? 0 : Math.min(MAX_PICTURE_TOKENS, contextTokens / 4)
  const chosen: Message[] = []
  for (const { messages, answer } of shots) {
    const turns = [...messages.filter(({ role }) => role !== 'system'), answer]
    const all = [...chosen, ...turns]
    const fits = lengthOf(all) <= Math.min(MAX_SHOT_CHARACTERS, contextTokens) && tokensOf(all) <= mostTokens
    // Many templates need the user and the assistant to alternate, which a greeting would break.
    if (fits && turns[0]!.role === 'user') chosen.push(...turns)
  }
  const size = (instruction?.length ?? 0) + lengthOf(chosen)
  return { instruction, shots: chosen, size, pictureTokens: tokensOf(chosen) }
}

export function withGoodPrompt({ messages, tools }: Prompt, { instruction, shots }: GoodPrompt): Prompt {
  const own = messages[0]?.role === 'system' ? messages[0].content : undefined
  const content = [own, instruction].filter((part) => part !== undefined).join('\n\n')
  const system: Message[] = own === undefined && instruction === undefined ? [] : [{ role: 'system', content }]
  return { messages: [...system, ...shots, ...messages.slice(own === undefined ? 0 : 1)], ...(tools && { tools }) }
}
