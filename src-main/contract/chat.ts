import { z } from 'zod'
import { Message } from './dataset'

export const ChatRequest = z.object({
  messages: z.array(Message).min(1),
  temperature: z.number().min(0).max(5).default(0.7),
  max_tokens: z.int().min(1).default(512),
  /** Continues the messages' text with no chat template. It is the default for a run of the `text` method. */
  raw: z.boolean().optional(),
  seed: z.int().min(0).optional(),
})

/** The next piece of a reply. With tools, it may instead be an `exchange`: a call as it is made, or its result. */
export const ChatDelta = z.object({ text: z.string(), exchange: Message.optional() })
export type ChatDelta = z.infer<typeof ChatDelta>

/** `stopped` is true when the model ended its turn itself, and false when it was cancelled or ran out of tokens. */
export const ChatReply = z.object({
  text: z.string(),
  stopped: z.boolean(),
  /** The tool calls and their results that came before `text`, when tools were used. */
  exchanges: z.array(Message).optional(),
})
export type ChatReply = z.infer<typeof ChatReply>
