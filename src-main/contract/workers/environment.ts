import { z } from 'zod'
import { JsonSchema, Manner, Opening, Outcome, ServedTool } from '../agent'
import { Message, Rejection, TaskRow } from '../dataset'
import { McpServers } from '../mcp'
import type { CallMap } from '../protocol'
import { Recipe } from '../recipe'

export const EnvironmentSettings = Recipe.pick({
  environment: true,
  tool_seconds: true,
  tools: true,
  mcp_folder: true,
  mcp_reset: true,
  judge: true,
}).extend({
  /** Those that the person has agreed to. */
  servers: McpServers,
  /** A folder for the episodes' files, which the host deletes. */
  scratch: z.string(),
})
export type EnvironmentSettings = z.output<typeof EnvironmentSettings>

export const Traits = z.object({
  /** The most episodes that can be open together, or null for any number. */
  parallel: z.number().nullable(),
  /** Every tool of its servers, whether it is switched on or not. */
  tools: z.array(ServedTool),
  warnings: z.array(z.string()),
})
export type Traits = z.infer<typeof Traits>

const OneEpisode = z.object({ episode: z.number() })

/** `open` comes first. A process serves one environment, and many of its episodes at once. */
export const environmentCalls = {
  open: { input: EnvironmentSettings, output: Traits },
  /** The tasks that it cannot play or score, by their place in the list, from 1. */
  check: { input: z.object({ tasks: z.array(TaskRow) }), output: z.object({ unfit: z.array(Rejection) }) },
  reset: { input: OneEpisode.extend({ task: TaskRow }), output: Opening },
  step: { input: OneEpisode.extend({ action: z.string(), ...Manner.shape }), output: Outcome },
  /** The actions that solve the task of an episode that has just been reset, as far as it knows them. */
  solution: {
    input: OneEpisode,
    output: z.object({ actions: z.array(z.object({ action: z.string(), isCall: z.boolean() })) }),
  },
  close: { input: OneEpisode, output: z.object({}) },
} satisfies CallMap

/** A question for a model other than the one that is trained. The answer is JSON that fits `schema`. */
export const Question = z.object({ messages: z.array(Message), schema: JsonSchema })
export type Question = z.infer<typeof Question>

/** What an environment may ask of its host. */
export const judgeCalls = { judge: { input: Question, output: z.object({ answer: z.json() }) } } satisfies CallMap
