import { z } from 'zod'
import { ChatDelta, ChatReply, ChatRequest } from '../chat'
import type { CallMap } from '../protocol'

export const chatCalls = {
  /**
   * Streams a reply from `target`, which with `tools` may call its run's MCP tools. Cancelling returns the reply so
   * far.
   */
  'chat.reply': {
    input: ChatRequest.extend({
      target: z.string(),
      /** A GGUF adapter or a PEFT folder. It replaces the target's own adapter, if it has one. */
      adapter: z.string().optional(),
      tools: z.boolean().default(false),
      /**
       * The run whose usual question a picture with no text is asked. By default it is the target's own. If the target
       * is that run's base model, it also sees pictures at the run's size.
       */
      question_from: z.string().optional(),
    }),
    update: ChatDelta,
    output: ChatReply,
  },
} satisfies CallMap
