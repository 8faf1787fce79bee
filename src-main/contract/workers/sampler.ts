import { z } from 'zod'
import { ResetResult, ToolCall } from '../agent'
import { ChatDelta, ChatReply, ChatRequest } from '../chat'
import type { CallMap } from '../protocol'
import { Recipe } from '../recipe'
import { TemplateSettings } from '../template-settings'

/** A conversation that awaits the agent's next action. */
export const ActionRequest = ResetResult.extend({
  /** The same conversation without its hint, which is what training sees. */
  unhinted: ResetResult.shape.messages.optional(),
  /**
   * The label of the random stream to sample with, so that the result does not depend on batching or on the sampler.
   */
  draw: z.string(),
})
export type ActionRequest = z.output<typeof ActionRequest>

/** One sampled turn of an agent. */
export const Action = z.object({
  /** The token ids of the prompt that the turn was sampled from. */
  prompt: z.array(z.number()),
  /** The token ids of the same prompt without its hint. Null when there was no hint. */
  unhinted: z.array(z.number()).nullable(),
  /** The sampled token ids, including the end-of-turn token if one was sampled. */
  tokens: z.array(z.number()),
  /** Each sampled token's log-probability, after temperature but before any grammar masks the vocabulary. */
  log_probabilities: z.array(z.number()),
  text: z.string(),
  /** False when the reply was cut off at the token limit. */
  ended: z.boolean(),
  call: ToolCall.nullable(),
  /** Why the action is invalid, worded for the agent to read. Null for a valid action. */
  fault: z.string().nullable(),
})
export type Action = z.infer<typeof Action>

export const ActionSettings = Recipe.pick({
  device: true,
  kernels: true,
  seed: true,
  grammar: true,
  max_new_tokens: true,
  max_length: true,
}).extend({
  model: z.string(),
  adapter: z.string().nullable(),
  temperature: z.number().min(0),
  /** Set when each episode is one reply to a bare prompt, which needs a smaller KV cache. */
  prompts_only: z.boolean().optional(),
  ...TemplateSettings.shape,
})
export type ActionSettings = z.output<typeof ActionSettings>

/** The maximum number of sequences in one of a sampler's batches. */
export const MAX_SEQUENCES = 32

/** The calls of the worker that generates text with llama.cpp. */
export const samplerCalls = {
  /** `model` and `adapter` are paths of GGUF files. Cancelling returns the reply so far. */
  reply: {
    input: ChatRequest.extend({
      ...TemplateSettings.shape,
      model: z.string(),
      adapter: z.string().nullable(),
      threads: z.int().min(1),
    }),
    update: ChatDelta,
    output: ChatReply,
  },
  /**
   * Samples one action for each situation, or says why its prompt was refused. `clearCache` clears the KV cache first.
   */
  act: {
    input: ActionSettings.extend({ situations: z.array(ActionRequest).max(MAX_SEQUENCES), clearCache: z.boolean() }),
    output: z.object({
      actions: z.array(z.union([Action, z.object({ refused: z.string(), tooLong: z.boolean() })])),
    }),
  },
  /** Changes the number of threads. It takes effect at the next token, even during another call. */
  threads: { input: z.object({ threads: z.int().min(1) }), output: z.object({}) },
} satisfies CallMap
