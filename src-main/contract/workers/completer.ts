/** The calls of the worker that writes many replies at once, for scoring, `predict` and the API server. */
import { z } from 'zod'
import { JsonSchema, ToolCall } from '../agent'
import { CopiedFields } from '../copied-fields'
import { ChatRow } from '../dataset'
import type { CallMap } from '../protocol'
import { Recipe } from '../recipe'
import { TemplateSettings } from '../template-settings'

/** The worker writes this many replies at a time, and further calls wait. Keep this many in flight to keep it busy. */
export const MAX_BATCHED_REPLIES = 64
export const MAX_TOP_LOGPROBS = 20
export const MAX_STOP_STRINGS = 16
export const MAX_STOP_LENGTH = 1000

/** What the answer must be. Reasoning before the answer is free. */
export const Constraint = z.discriminatedUnion('type', [
  z.object({ type: z.literal('schema'), schema: JsonSchema, copied: CopiedFields.optional() }),
  /** Any JSON object. */
  z.object({ type: z.literal('json') }),
  z.object({ type: z.literal('labels'), labels: z.array(z.string()).min(1) }),
])
export type Constraint = z.infer<typeof Constraint>

/** Whether the reply may call a tool, must not, must call one, or must call the one that is named. */
export const ToolChoice = z.union([z.enum(['auto', 'none', 'required']), z.object({ name: z.string() })])
export type ToolChoice = z.infer<typeof ToolChoice>

export const CompletionRequest = z.object({
  /** The path of a GGUF file. A worker keeps the model, the device and the kernels of its first call. */
  model: z.string(),
  device: Recipe.shape.device,
  kernels: Recipe.shape.kernels,
  /** The path of a GGUF adapter. Adapters are told apart by path, so the file must not change while the worker lives. */
  adapter: z.string().nullable(),
  ...TemplateSettings.shape,
  /** False if the adapter is known not to have learnt to reason, so that it cannot put off a constraint by doing so. */
  adapter_reasons: z.boolean().optional(),
  /** The latest call's count holds for all replies in progress. It does not change any result. */
  threads: z.int().min(1),
  /** A conversation, which is laid out as in training, or text to go on from. */
  prompt: z.union([ChatRow, z.object({ text: z.string() })]),
  /** The most tokens in the reply. The room that the prompt leaves in the context is always a limit too. */
  max_tokens: z.int().min(1).optional(),
  /** 0 takes the likeliest token each time. */
  temperature: z.number().min(0).default(0),
  top_p: z.number().min(0).max(1).default(1),
  /** Without a seed, each call draws its own. */
  seed: z.int().optional(),
  /** The answer ends before the first of these that it holds. */
  stop: z.array(z.string().min(1).max(MAX_STOP_LENGTH)).max(MAX_STOP_STRINGS).default([]),
  constraint: Constraint.optional(),
  /**
   * When the tokens are about to run out, finishes the JSON, label or tool call in the shortest valid way, so that even
   * a reply that ends for `length` is valid.
   */
  close_early: z.boolean().default(false),
  tool_choice: ToolChoice.default('auto'),
  /** False allows at most one tool call in the reply. */
  parallel_tool_calls: z.boolean().default(true),
  /**
   * Finds calls in the answer even if the prompt offers no tools, for a model that was trained on such rows. Updates
   * still give them as text.
   */
  unlisted_calls: z.boolean().optional(),
  /** Asks for each token's log-probability, with this many of the likeliest tokens at its place. It may be 0. */
  logprobs: z.int().min(0).max(MAX_TOP_LOGPROBS).optional(),
  /** Asks for updates while the reply is written. */
  stream: z.boolean().default(false),
})
export type CompletionRequest = z.output<typeof CompletionRequest>

const Alternative = z.object({
  /** The token's bytes as text, with U+FFFD for a part of a character. */
  token: z.string(),
  bytes: z.array(z.number()),
  /** The model's own log-probability: at temperature 1, and before `top_p` or a constraint rules any token out. */
  logprob: z.number(),
})

export const TokenLogprob = Alternative.extend({ top_logprobs: z.array(Alternative) })
export type TokenLogprob = z.infer<typeof TokenLogprob>

/** A further part of the reply, in whole characters. Joined, the updates equal the same fields of the `Completion`. */
export const CompletionDelta = z.object({
  text: z.string(),
  reasoning: z.string(),
  logprobs: z.array(TokenLogprob).optional(),
})
export type CompletionDelta = z.infer<typeof CompletionDelta>

export const Completion = z.object({
  /** The answer, without its reasoning, its tool calls or a stop string. */
  text: z.string(),
  /** The content of a `<think>` block at the start of a reply to a conversation. It is empty if there is none. */
  reasoning: z.string(),
  tool_calls: z.array(ToolCall),
  finish_reason: z.enum(['stop', 'length', 'tool_calls']),
  /** One entry for each token written, but for the one that ends the turn and those wholly past a stop string's start. */
  logprobs: z.array(TokenLogprob).optional(),
  /** The sum of the log-probabilities of all tokens written, with the one that ends the turn. */
  log_probability: z.number(),
  prompt_tokens: z.number(),
  /** How many of the prompt's tokens were not computed again, because another prompt began with them. */
  cached_tokens: z.number(),
  completion_tokens: z.number(),
  /** The schema keywords that the reply was not held to, each with its place, such as `pattern at #/properties/id`. */
  unenforced: z.array(z.string()),
})
export type Completion = z.infer<typeof Completion>

export const completerCalls = {
  /**
   * Writes one reply. Calls may overlap, and are computed together. Cancelling fails the call with `cancelled`, and
   * frees its place. A prompt that is too long fails with `limit_exceeded`. One that the chat template refuses fails
   * with `bad_request`, as does a schema or `tool_choice` that cannot be met. No failure affects another call.
   */
  complete: { input: CompletionRequest, update: CompletionDelta, output: Completion },
  /** Loads a model and an adapter ahead of the first reply, so that a bad file is found early. */
  load: {
    input: CompletionRequest.pick({ model: true, device: true, kernels: true, adapter: true, threads: true }),
    output: z.object({
      /** The most tokens that a prompt and its reply may have together. */
      context_length: z.number(),
      /** Whether a reply is the same to the last bit whatever is computed beside it. It is with the CPU kernels. */
      exact: z.boolean(),
    }),
  },
} satisfies CallMap
