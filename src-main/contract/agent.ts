/** Episodes, and the interface of the environments that they are played in. */
import { z } from 'zod'
import { Message, TaskRow } from './dataset'

export const JsonSchema = z.record(z.string(), z.json())
export type JsonSchema = z.infer<typeof JsonSchema>

const ToolFunction = z.object({
  name: z.string(),
  description: z.string().optional(),
  parameters: JsonSchema.optional(),
})

/** As OpenAI writes it. The function alone is taken too. */
export const Tool = z.union([
  z.object({ type: z.literal('function').default('function'), function: ToolFunction }),
  ToolFunction.transform((bare) => ({ type: 'function' as const, function: bare })),
])
export type Tool = z.output<typeof Tool>

/** An environment gets a call as this JSON, however the model wrote it. */
export const ToolCall = z.object({ name: z.string(), arguments: z.record(z.string(), z.json()).default({}) })
export type ToolCall = z.output<typeof ToolCall>

/** What `reset` returns. */
export const Opening = z.object({
  messages: z.array(Message).min(1),
  tools: z.array(Tool).optional(),
  actionSchema: JsonSchema.optional(),
  /** For a turn that is spent on an invalid action. Where turns have a cost, it keeps such a turn from being free. */
  invalidReward: z.number().optional(),
})
export type Opening = z.output<typeof Opening>

/** What `step` returns. An `observation` is added to the conversation, and `messages` replaces it. */
export const Outcome = z.object({
  observation: z.string().optional(),
  messages: z.array(Message).min(1).optional(),
  reward: z.number(),
  done: z.boolean(),
  /** How much of the task is achieved, from 0 to 1, where the reward counts other things too. */
  success: z.number().min(0).max(1).optional(),
})
export type Outcome = z.infer<typeof Outcome>

/** What is known of an action beside its text. */
export const Manner = z.object({
  /** False when the reply was cut off. */
  ended: z.boolean(),
  /** True when it is a `ToolCall`. */
  isCall: z.boolean(),
})
export type Manner = z.infer<typeof Manner>

export const Turn = z.object({
  action: z.string(),
  observation: z.string().nullable(),
  reward: z.number(),
  /** How many rounds had been trained when it was sampled. */
  policy_version: z.number(),
  /** An invalid action never reaches the environment. Its observation is the error, or null when it was retried. */
  valid: z.boolean(),
})
export type Turn = z.infer<typeof Turn>

/** `truncated` ran out of turns or of context. `abandoned` has no reward, because its environment failed. */
const EpisodeStatus = z.enum(['finished', 'truncated', 'abandoned'])

export const Episode = z.object({
  /** The task's number in its run, from 1. */
  task: z.number(),
  /** For a held-out task, the step that it scored. */
  round: z.number(),
  /** Its place in its group, from 0. */
  attempt: z.number(),
  status: EpisodeStatus,
  reward: z.number().nullable(),
  success: z.number().nullable(),
  hinted: z.boolean(),
  failure: z.string().nullable(),
  turns: z.array(Turn),
})
export type Episode = z.infer<typeof Episode>

export const Group = z.object({ task: TaskRow, episodes: z.array(Episode) })
export type Group = z.infer<typeof Group>

export const GroupSummary = z.object({
  group: z.number(),
  round: z.number(),
  prompt: z.string(),
  rewards: z.array(z.number().nullable()),
})
export type GroupSummary = z.infer<typeof GroupSummary>

/** A tool as its server describes it. */
export const ServedTool = z.object({
  server: z.string(),
  name: z.string(),
  description: z.string(),
  parameters: JsonSchema,
  read_only: z.boolean(),
})
export type ServedTool = z.infer<typeof ServedTool>

/** What an MCP configuration would start or contact, to be shown before anything is. */
export const Launches = z.object({
  servers: z.array(z.object({ name: z.string(), starts: z.string(), folder: z.string().nullable() })),
  approved: z.boolean(),
})
export type Launches = z.infer<typeof Launches>

/** Whether a group's rewards are too alike to learn from. */
export function isTied(rewards: readonly number[], gap: number): boolean {
  return !differsEnough(Math.max(...rewards) - Math.min(...rewards), gap)
}

/** Sums of rewards round, and 0.3 less 0.1 must count as 0.2. */
export function differsEnough(difference: number, gap: number): boolean {
  return difference > 1e-9 && difference >= gap - 1e-9
}
