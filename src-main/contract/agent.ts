/**
 * The schemas of reinforcement learning: what an environment returns, and the episodes that result. An episode is one
 * rollout of the model on one task, and a group is all the episodes of one task that are compared with each other.
 */
import { z } from 'zod'
import { Message, TaskRow } from './dataset'
import { Picture } from './picture'

export const JsonSchema = z.record(z.string(), z.json())
export type JsonSchema = z.infer<typeof JsonSchema>

const ToolFunction = z.object({
  name: z.string(),
  description: z.string().optional(),
  parameters: JsonSchema.optional(),
})

/** A tool definition in OpenAI's format. A bare function definition is accepted too, and is wrapped. */
export const Tool = z.union([
  z.object({ type: z.literal('function').default('function'), function: ToolFunction }),
  ToolFunction.transform((bare) => ({ type: 'function' as const, function: bare })),
])
export type Tool = z.output<typeof Tool>

/** A parsed tool call. The environment receives this JSON, whatever syntax the model's chat template uses for calls. */
export const ToolCall = z.object({ name: z.string(), arguments: z.record(z.string(), z.json()).default({}) })
export type ToolCall = z.output<typeof ToolCall>

/** What an environment's `reset` returns: the first messages of an episode, and the actions that the model may take. */
export const ResetResult = z.object({
  messages: z.array(Message).min(1),
  tools: z.array(Tool).optional(),
  /** The JSON Schema that each reply must match, for an environment whose actions are JSON and not tool calls. */
  actionSchema: JsonSchema.optional(),
  /**
   * The reward for a turn that is spent on an invalid action, 0 by default. An environment that charges for each turn
   * sets it, so that invalid turns are not free.
   */
  invalidReward: z.number().optional(),
})
export type ResetResult = z.output<typeof ResetResult>

/**
 * What an environment's `step` returns. `observation` is appended to the conversation, whereas `messages` replaces the
 * whole conversation.
 */
export const StepResult = z.object({
  observation: z.string().optional(),
  /** The observation's pictures. `partsOf` says where each stands in its text. */
  pictures: z.array(Picture).optional(),
  messages: z.array(Message).min(1).optional(),
  reward: z.number(),
  done: z.boolean(),
  /** How much of the task is achieved, from 0 to 1. It is useful when the reward also includes costs or bonuses. */
  success: z.number().min(0).max(1).optional(),
  /** Why the action earned what it did. The user is shown this, and the agent is not. */
  reason: z.string().optional().catch(undefined),
})
export type StepResult = z.infer<typeof StepResult>

/** What an environment's `step` is told about an action, in addition to its text. */
export const ActionInfo = z.object({
  /** True when the model ended its turn itself, and false when the reply was cut off at the token limit. */
  ended: z.boolean(),
  /** True when the action is a `ToolCall` as JSON, and false when it is plain text. */
  isCall: z.boolean(),
})
export type ActionInfo = z.infer<typeof ActionInfo>

/** One action of the model, and the environment's response to it. */
export const Turn = z.object({
  action: z.string(),
  observation: z.string().nullable(),
  pictures: StepResult.shape.pictures,
  reward: z.number(),
  /** The version of the policy that sampled the action, which is the number of rounds that had been trained by then. */
  policy_version: z.number(),
  /** An invalid action never reaches the environment. Its observation is the error, or null when it was retried. */
  valid: z.boolean(),
  /** Why a retried action was invalid, or else the environment's reason for the reward. */
  reason: z.string().optional(),
  /** Set when the reply reached the token limit before it ended. */
  cut_off: z.literal(true).optional(),
})
export type Turn = z.infer<typeof Turn>

/**
 * A `truncated` episode ran out of turns or of context. An `abandoned` one has no reward, because its environment
 * failed.
 */
const EpisodeStatus = z.enum(['finished', 'truncated', 'abandoned'])

export const Episode = z.object({
  /** The task's number in its run, from 1. */
  task: z.number(),
  /** The round that the episode was played for. For a held-out task, it is the training step that was evaluated. */
  round: z.number(),
  /** The episode's index in its group, from 0. */
  attempt: z.number(),
  status: EpisodeStatus,
  /** The sum of the turns' rewards. Null when the episode was abandoned. */
  reward: z.number().nullable(),
  /** A reward model's score, after its shift and scale. It is part of the last turn's reward. */
  score: z.number().optional(),
  /** The last `success` that the environment reported. Null when it reported none, or the episode was abandoned. */
  success: z.number().nullable(),
  /** True when the prompt included the task's hint. */
  hinted: z.boolean(),
  /** Why the episode was abandoned. */
  failure: z.string().nullable(),
  turns: z.array(Turn),
})
export type Episode = z.infer<typeof Episode>

export const Group = z.object({ task: TaskRow, episodes: z.array(Episode) })
export type Group = z.infer<typeof Group>

/** One row of the list of a run's groups. `group` is the id to pass to `episodes.group`. */
export const GroupSummary = z.object({
  group: z.number(),
  round: z.number(),
  prompt: z.string(),
  /** The pictures of the task's prompt, if it has any. */
  pictures: z.array(Picture).optional(),
  rewards: z.array(z.number().nullable()),
})
export type GroupSummary = z.infer<typeof GroupSummary>

/** A tool as its MCP server describes it. */
export const ServedTool = z.object({
  server: z.string(),
  name: z.string(),
  description: z.string(),
  parameters: JsonSchema,
  /** True when the server marks the tool as read-only. Only such tools are enabled by default. */
  read_only: z.boolean(),
})
export type ServedTool = z.infer<typeof ServedTool>

/** The models that a task's data would be sent to. Only those that are named by an address need approval. */
export const Recipients = z.object({ judge: z.string().optional(), author: z.string().optional() })
export type Recipients = z.infer<typeof Recipients>

/** The servers that would be started or contacted. The user must approve them before any is used. */
export const McpReview = z.object({
  servers: z.array(
    z.object({
      name: z.string(),
      /** The server's command line or URL. */
      starts: z.string(),
      /** Its working directory. */
      folder: z.string().nullable(),
      /** For a judge or an author, what it is sent. */
      receives: z.string().optional(),
    }),
  ),
  approved: z.boolean(),
})
export type McpReview = z.infer<typeof McpReview>

/** An MCP configuration that was used before, with the recipe's fields that went with it. */
export const EarlierConfig = z.object({
  fields: z.object({
    mcp_config: z.string(),
    tools: z.array(z.string()).optional(),
    mcp_folder: z.string().optional(),
    mcp_reset: z.string().optional(),
  }),
  servers: McpReview.shape.servers,
  used_at: z.string(),
})
export type EarlierConfig = z.infer<typeof EarlierConfig>

/** The episodes in a trial of one task. It takes two to show whether their rewards differ. */
export const episodesInTrial = ({ group_size }: { group_size: number }) => Math.max(2, group_size)

/** Whether a group's rewards are too alike to learn from. */
export function isTied(rewards: readonly number[], gap: number): boolean {
  return !differsEnough(Math.max(...rewards) - Math.min(...rewards), gap)
}

/** Whether a difference in reward is at least `gap`. The tolerance is for rounding: 0.3 - 0.1 must count as 0.2. */
export function differsEnough(difference: number, gap: number): boolean {
  return difference > 1e-9 && difference >= gap - 1e-9
}
