/** The recipe fields of the methods that learn from episodes. */
import { z } from 'zod'
import { builtInEnvironments } from './environments'
import { methodsOfKind, methodsWhere, methodsWith } from './methods'
import { comparesEpisodes } from './methods/spec'
import { about, count } from './recipe-field'
import { forScoredTasks } from './scoring-recipe'

const forAgents = { method: methodsOfKind('rl') }
const forMcp = { ...forAgents, environment: ['mcp'] }
const environmentNames = builtInEnvironments.map((name) => `\`${name}\``).join(', ')
const text = z.string().min(1)

export const agentFields = {
  environment: text
    .default('math')
    .meta(about('Environment', `${environmentNames}, or the path of a module.`, forAgents)),
  group_size: count
    .max(256)
    .default(8)
    .meta(about('Group size', 'How many attempts are made at each task.', forAgents)),
  temperature: z
    .number()
    .min(0.05)
    .max(5)
    .default(0.8)
    .meta(about('Temperature', 'How varied the attempts are. Held-out tasks take the likeliest reply.', forAgents)),
  max_new_tokens: count
    .max(32768)
    .default(256)
    .meta(
      about('Longest reply', 'In tokens, for each turn, and for each reply that a teacher writes.', {
        method: methodsWhere(({ kind, settings }) => kind === 'rl' || settings.includes('teacher')),
      }),
    ),
  max_turns: count
    .max(1000)
    .default(8)
    .meta(about('Most turns', 'An episode ends after this many actions.', forAgents)),
  grammar: z
    .boolean()
    .default(true)
    .meta(about('Grammar', "Constrain replies to match the environment's tools or action schema.", forAgents)),
  retries: z
    .int()
    .min(0)
    .max(10)
    .default(2)
    .meta(
      about('Retries', 'How many times an invalid action is resampled before the agent sees the error.', forAgents),
    ),
  hint_share: z
    .number()
    .min(0)
    .max(1)
    .default(0.5)
    .meta(
      about(
        'Hinted share',
        "The share of attempts that are shown the task's hint. They are trained on without it.",
        forAgents,
      ),
    ),
  min_reward_gap: z
    .number()
    .min(0)
    .default(0.1)
    .meta(
      about('Smallest reward gap', 'A group or a pair whose rewards differ by less than this is not trained on.', {
        method: methodsWhere(comparesEpisodes),
      }),
    ),
  advantage: z
    .enum(['zscore', 'mean', 'leave_one_out'])
    .default('zscore')
    .meta(
      about('Advantage', "How an episode's reward is compared with the rest of its group.", {
        method: methodsWith('advantage'),
      }),
    ),
  clip_low: z
    .number()
    .positive()
    .max(1)
    .default(0.2)
    .meta(
      about('Lower clip', 'A bad reply stops being discouraged once its probability has fallen by this share.', {
        method: methodsWith('clip_low'),
      }),
    ),
  clip_high: z
    .number()
    .positive()
    .max(10)
    .default(0.3)
    .meta(
      about('Upper clip', 'A good reply stops being encouraged once its probability has risen by this share.', {
        method: methodsWith('clip_high'),
      }),
    ),
  kl_weight: z
    .number()
    .min(0)
    .max(10)
    .default(0)
    .meta(
      about('KL weight', 'A higher value keeps the agent closer to where it started.', {
        method: methodsWith('kl_weight'),
      }),
    ),
  pairs_per_task: count
    .max(1000)
    .default(4)
    .meta(
      about('Pairs for each task', 'The most pairs taken from one group.', { method: methodsWith('pairs_per_task') }),
    ),
  round_tasks: count
    .max(4096)
    .optional()
    .meta(
      about(
        'Tasks in a round',
        'How many tasks are played before the samplers get new weights. By default, about one batch.',
        forAgents,
      ),
    ),
  round_epochs: count
    .max(100)
    .default(1)
    .meta(about('Passes in a round', "How many times a round's episodes are trained on.", forAgents)),
  replay_rounds: z
    .int()
    .min(0)
    .max(100)
    .default(0)
    .meta(about('Replayed rounds', 'How many earlier rounds are trained on again with each new one.', forAgents)),
  mode: z
    .enum(['async', 'sync'])
    .default('async')
    .meta(
      about(
        'Mode',
        '`async` samples and trains at the same time. `sync` alternates, and is exactly reproducible.',
        forAgents,
      ),
    ),
  max_staleness: z
    .int()
    .min(0)
    .max(64)
    .default(1)
    .meta(
      about('Staleness', 'How many rounds the samplers may lag behind the trainer.', { ...forAgents, mode: ['async'] }),
    ),
  samplers: count
    .max(64)
    .default(1)
    .meta(about('Samplers', 'How many processes play episodes. More help when tools are slow.', forAgents)),
  sampler_weights: z
    .enum(['auto', 'stored', 'f16'])
    .default('auto')
    .meta(
      about(
        "Samplers' weights",
        '`f16` samples from a copy of the model, which is slower but matches the trainer better. ' +
          '`auto` does so for GRPO on a small 8-bit model.',
        forAgents,
      ),
    ),
  tool_seconds: z
    .number()
    .positive()
    .max(86_400)
    .default(30)
    .meta(about('Tool time limit', 'In seconds. An episode whose tool takes longer is abandoned.', forAgents)),
  parallel_episodes: count
    .max(1024)
    .optional()
    .meta(
      about(
        'Episodes at once',
        'The most episodes that run at the same time. By default the environment decides.',
        forAgents,
      ),
    ),
  mcp_config: text.optional().meta(about('MCP servers', 'A JSON file with an `mcpServers` map.', forMcp)),
  tools: z
    .array(text)
    .min(1)
    .optional()
    .meta(about('Tools', 'The tools to switch on. By default, those marked read-only.', forMcp)),
  mcp_folder: text
    .optional()
    .meta(
      about(
        'Folder to copy',
        'A folder that the MCP configuration names. Each episode works in its own copy of it.',
        forMcp,
      ),
    ),
  mcp_reset: text.optional().meta(about('Reset tool', 'A tool to call before each episode.', forMcp)),
  judge: text
    .optional()
    .meta(
      about(
        'Judge',
        'A model or an OpenAI-compatible address. It marks replies for the metric `judge`, ' +
          "and an agent's tasks that have `criteria` or no expected result.",
        forMcp,
        forScoredTasks,
      ),
    ),
  judge_model: text
    .optional()
    .meta(about('Judge name', 'The name of the model to request, when `judge` is an address.', forMcp, forScoredTasks)),
}
