import { z } from 'zod'
import { EarlierConfig, Episode, Group, GroupSummary, McpReview, Recipients, ServedTool, ToolCall } from '../agent'
import { Sample, TaskRow } from '../dataset'
import { Progress } from '../progress'
import type { CallMap } from '../protocol'
import { Nothing, OneRun, RecipeFields, Written } from './common'

/** What was wrong with the tasks or the environment, such as rows that were left out. */
const warnings = z.array(z.string())

export const agentCalls = {
  /** Saves a pasted MCP configuration as a file. */
  'mcp.save': { input: z.object({ text: z.string() }), output: z.object({ path: z.string() }) },
  /** Keeps the text of a configuration that is still being written, for `mcp.list` to return as `unfinished`. */
  'mcp.keep': { input: z.object({ text: z.string() }), output: Nothing },
  /** The configurations that were pasted or trained with before, newest first. */
  'mcp.list': { input: Nothing, output: z.object({ configs: z.array(EarlierConfig), unfinished: z.string() }) },
  /**
   * Lists the servers of an MCP configuration, and the address of any judge or author, without starting or contacting
   * them. To record the user's consent, call it again with the list that they were shown as `approve`. Without
   * `path`, the judge is one that marks replies for the metric `judge`.
   */
  'mcp.review': {
    input: Recipients.extend({ path: z.string().optional(), approve: McpReview.shape.servers.optional() }),
    output: McpReview,
  },
  /** Starts the servers of an approved configuration, and lists their tools. */
  'mcp.tools': {
    input: z.object({ path: z.string() }),
    update: Progress,
    output: z.object({ tools: z.array(ServedTool) }),
  },
  /** The tasks that ship with Whetstone. The `mcp` tasks need the example server, which `mcp_config` configures. */
  'tasks.builtIn': {
    input: Nothing,
    output: z.object({
      mcp_config: z.string(),
      sets: z.array(Sample.omit({ try_prompt: true }).extend({ environment: z.string(), held_out: z.string() })),
    }),
  },
  /**
   * Has a model write tasks for the recipe's MCP tools, and keeps those whose tool calls work. `author` and
   * `author_model` name that model, in the same way as a recipe's `judge` and `judge_model`.
   */
  'tasks.draft': {
    input: RecipeFields.extend({
      author: z.string(),
      author_model: z.string().optional(),
      count: z.int().min(1).max(1000),
    }),
    update: Progress,
    output: z.object({ tasks: z.array(TaskRow), discarded: z.number() }),
  },
  /**
   * Checks each task's calls against the schemas of the tools, of which `enabled` names those that are switched on. A
   * task with a `problem` can never earn its reward.
   */
  'tasks.check': {
    input: z.object({ calls: z.array(z.array(ToolCall)), tools: z.array(ServedTool), enabled: z.array(z.string()) }),
    output: z.object({ findings: z.array(z.object({ problem: z.string(), warning: z.string() }).partial()) }),
  },
  /** Writes tasks to `out`, or else adds them as a dataset. */
  'tasks.save': {
    input: z.object({ tasks: z.array(TaskRow).min(1), out: z.string().optional() }),
    update: Progress,
    output: Written,
  },
  /** Plays one group of episodes on one training task, and stores nothing. */
  'episodes.try': {
    /** `place` selects the task, as a fraction of the way through the list of training tasks. */
    input: RecipeFields.extend({ place: z.number().min(0).lt(1).default(0) }),
    update: Progress,
    output: Group.extend({ tied: z.boolean(), warnings }),
  },
  /** Plays the known solutions of up to `count` training tasks, and writes those that succeed as rows for `sft`. */
  'episodes.demonstrate': {
    input: RecipeFields.extend({ count: z.int().min(1).default(32), out: z.string().optional() }),
    update: Progress,
    output: Written.extend({ warnings }),
  },
  /** One page of a run's groups of episodes, newest first. */
  'episodes.groups': {
    input: OneRun.extend({ held_out: z.boolean(), skip: z.int().min(0), count: z.int().min(1).max(200) }),
    output: z.object({ groups: z.array(GroupSummary), total: z.number() }),
  },
  'episodes.group': { input: OneRun.extend({ group: z.int() }), output: Group },
  /** Each update is one episode, oldest first. */
  'episodes.list': { input: OneRun.extend({ held_out: z.boolean().default(false) }), update: Episode, output: Nothing },
  /** Writes a run's good episodes as rows for `method`. */
  'episodes.save': {
    input: OneRun.extend({
      method: z.enum(['sft', 'dpo']),
      min_reward: z.number().optional(),
      out: z.string().optional(),
    }),
    update: Progress,
    output: Written,
  },
} satisfies CallMap
