import { z } from 'zod'
import { ChatRow } from './dataset'

/** A conversation up to a trained reply, and the tokens that the reply was trained after, if they were recorded. */
export const PromptSample = z.object({ chat: ChatRow, tokens: z.array(z.int()).optional() })
export type PromptSample = z.infer<typeof PromptSample>

/** What an export needs to know of a run's prompts, in order to build them again and to check that it has. */
export const TrainedPrompts = z.object({
  /** The system prompt that every conversation began with, if they all had the same one. */
  system: z.string().optional(),
  /** The first of the different tools that were offered. It is absent if the run kept no record of its tools. */
  tools: z.array(z.json()).optional(),
  samples: z.array(PromptSample),
})
export type TrainedPrompts = z.infer<typeof TrainedPrompts>
