import { z } from 'zod'
import { ChatDelta, ChatReply, ChatRequest } from '../chat'
import type { CallMap } from '../protocol'

export const samplerCalls = {
  /** `model` and `adapter` are paths of GGUF files. Cancelling returns the reply so far. */
  reply: {
    input: ChatRequest.extend({ model: z.string(), adapter: z.string().nullable(), threads: z.int().min(1) }),
    update: ChatDelta,
    output: ChatReply,
  },
} satisfies CallMap
