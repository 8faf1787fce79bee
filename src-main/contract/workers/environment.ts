import { z } from 'zod'
import { ActionInfo, JsonSchema, ResetResult, ServedTool, StepResult } from '../agent'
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
  /** The MCP servers, which the user has approved. */
  servers: McpServers,
  /** A folder for the episodes' files, which the host deletes. */
  scratch: z.string(),
  /** Whether the agent's model reads pictures. If not, it is told in words that a tool returned one. */
  sees: z.boolean(),
})
export type EnvironmentSettings = z.output<typeof EnvironmentSettings>

/** What an environment reports about itself when it is opened. */
export const EnvironmentInfo = z.object({
  /** The maximum number of episodes that can be open at once, or null for no limit. */
  parallel: z.number().nullable(),
  /** Every tool of the environment's MCP servers, whether or not it is enabled. */
  tools: z.array(ServedTool),
  warnings: z.array(z.string()),
})
export type EnvironmentInfo = z.infer<typeof EnvironmentInfo>

const OneEpisode = z.object({ episode: z.number() })

/**
 * The calls of the worker that runs an environment. `open` must come first. One process serves one environment, and
 * runs many of its episodes at once.
 */
export const environmentCalls = {
  open: { input: EnvironmentSettings, output: EnvironmentInfo },
  /** Returns the tasks that the environment cannot play or score. `row` is a task's position in `tasks`, from 1. */
  check: { input: z.object({ tasks: z.array(TaskRow) }), output: z.object({ unfit: z.array(Rejection) }) },
  reset: { input: OneEpisode.extend({ task: TaskRow }), output: ResetResult },
  step: { input: OneEpisode.extend({ action: z.string(), ...ActionInfo.shape }), output: StepResult },
  /** Returns the known solution of an episode's task, as a list of actions. Call it straight after `reset`. */
  solution: {
    input: OneEpisode,
    output: z.object({ actions: z.array(z.object({ action: z.string(), isCall: z.boolean() })) }),
  },
  close: { input: OneEpisode, output: z.object({}) },
} satisfies CallMap

/**
 * A prompt for a judge, which is a model other than the one being trained. It must answer in JSON that fits `schema`.
 */
export const JudgeRequest = z.object({ messages: z.array(Message), schema: JsonSchema })
export type JudgeRequest = z.infer<typeof JudgeRequest>

/** The calls that an environment's worker makes to its host. */
export const judgeCalls = { judge: { input: JudgeRequest, output: z.object({ answer: z.json() }) } } satisfies CallMap
