import { z } from 'zod'
import { Opening, ToolCall } from '../agent'
import { ChatDelta, ChatReply, ChatRequest } from '../chat'
import type { CallMap } from '../protocol'
import { Recipe } from '../recipe'

/** A conversation that awaits the agent's next action. */
export const Situation = Opening.extend({
  /** The same conversation without its hint, which is what training sees. */
  unhinted: Opening.shape.messages.optional(),
  /** Names the sequence of random numbers that it is sampled with. */
  draw: z.string(),
})
export type Situation = z.output<typeof Situation>

export const Action = z.object({
  prompt: z.array(z.number()),
  unhinted: z.array(z.number()).nullable(),
  /** With the token that ended the turn, when one did. */
  tokens: z.array(z.number()),
  /** Of each token, at the temperature, over the whole vocabulary and before any grammar. */
  log_probabilities: z.array(z.number()),
  text: z.string(),
  ended: z.boolean(),
  call: ToolCall.nullable(),
  /** Why it is invalid, in words for the agent. */
  fault: z.string().nullable(),
})
export type Action = z.infer<typeof Action>

export const ActionSettings = Recipe.pick({
  device: true,
  seed: true,
  grammar: true,
  max_new_tokens: true,
  max_length: true,
}).extend({ model: z.string(), adapter: z.string().nullable(), temperature: z.number().min(0) })
export type ActionSettings = z.output<typeof ActionSettings>

/** How many sequences a sampler takes at once. */
export const MAX_SEQUENCES = 32
/** Longer replies are sampled a few at a time, so that the cache stays small beside the model. */
const MAX_REPLY_CELLS = 8192

/** The tokens that an agent's sampler has room for. */
export const cacheCells = (longestEpisode: number, longestReply: number) =>
  2 * longestEpisode + Math.min(MAX_SEQUENCES * longestReply, MAX_REPLY_CELLS)

export const samplerCalls = {
  /** `model` and `adapter` are paths of GGUF files. Cancelling returns the reply so far. */
  reply: {
    input: ChatRequest.extend({ model: z.string(), adapter: z.string().nullable(), threads: z.int().min(1) }),
    update: ChatDelta,
    output: ChatReply,
  },
  /** One action for each situation, or why its prompt cannot be used. `afresh` forgets what earlier calls computed. */
  act: {
    input: ActionSettings.extend({ situations: z.array(Situation).max(MAX_SEQUENCES), afresh: z.boolean() }),
    output: z.object({
      actions: z.array(z.union([Action, z.object({ refused: z.string(), tooLong: z.boolean() })])),
    }),
  },
  /** Takes effect at the next token, even within a call. */
  threads: { input: z.object({ threads: z.int().min(1) }), output: z.object({}) },
} satisfies CallMap
