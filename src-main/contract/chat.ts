import { z } from 'zod'
import { Message } from './dataset'

export const ChatRequest = z.object({
  messages: z.array(Message).min(1),
  temperature: z.number().min(0).max(5).default(0.7),
  max_tokens: z.int().min(1).default(512),
  /** Goes on from the text of the messages, with no chat template. A run of the `text` method does so by default. */
  raw: z.boolean().optional(),
  seed: z.int().min(0).optional(),
})

/** The next piece of a reply. */
export const ChatDelta = z.object({ text: z.string() })

/** `stopped` is true when the model ended its turn itself, and false when it was cancelled or ran out of tokens. */
export const ChatReply = z.object({
  text: z.string(),
  stopped: z.boolean(),
  /** The calls and results that came before the text, when tools were used. */
  exchanges: z.array(Message).optional(),
})
export type ChatReply = z.infer<typeof ChatReply>
