import { setImmediate } from 'node:timers/promises'
import { Episode } from '../../contract/agent'
import type { Calls } from '../../contract/channels'
import { isPromptsOnly } from '../../contract/environments'
import { WhetstoneError } from '../../contract/errors'
import { defaultMethodFor } from '../../contract/methods'
import type { Handlers } from '../../contract/protocol'
import type { Recipe } from '../../contract/recipe'
import { parseRecipe } from '../../contract/recipe-rules'
import { traitsOf } from '../../contract/run-kinds'
import { reviewConfig } from '../../rl/host/consent'
import { EnvironmentProcess, startingProgress } from '../../rl/host/environment-process'
import { EXAMPLE_CONFIG, saveConfig } from '../../rl/host/mcp-config'
import type { Context } from '../../runtime/context'
import { findGroupTask, listGroups, readGroup, summarizeGroups } from '../../store/episodes'
import { writeRows } from '../datasets/writing'
import { currentRun } from '../runs/orphans'
import { builtInTasks, withBuiltInTasks } from './built-in'
import { earlierConfigs, keepUnfinished, readUnfinished } from './configs'
import { draftTasks } from './drafting'
import { savedRows } from './pictures'
import { AGENT_METHODS, checkIsAgent } from './prepare'
import { goodRows } from './saving'
import { tryEpisodes } from './trials'
import { demonstrate } from './warm-start'

type AgentCalls = Pick<Calls, Extract<keyof Calls, `${'mcp' | 'tasks' | 'episodes'}.${string}`>>

const savedRowNames = { sft: 'episode that is good enough', dpo: 'pair of a better and a worse episode' }

/**
 * Parses a recipe for calls that need only the environment. The user may not have chosen a model or tasks yet, so
 * required keys get placeholders.
 */
function environmentRecipe(fields: Record<string, unknown>, placeholders: Partial<Recipe> = {}): Recipe {
  const recipe = parseRecipe({
    method: defaultMethodFor('tasks'),
    ...withBuiltInTasks(fields),
    model: 'none',
    ...placeholders,
  })
  checkIsAgent(recipe)
  return recipe
}

export function agentHandlers(context: Context): Handlers<AgentCalls> {
  const { db } = context
  function agentRun(id: string) {
    const run = currentRun(context, id)
    if (traitsOf(run.recipe).hasEpisodes) return run
    throw new WhetstoneError(
      'bad_request',
      `The run ${id} has no episodes: its method is ${run.recipe.method}.`,
      `Name a run of ${AGENT_METHODS}.`,
    )
  }

  return {
    'mcp.save': async ({ text }) => ({ path: await saveConfig(context, text) }),
    'mcp.keep': ({ text }) => keepUnfinished(context, text).then(() => ({})),
    'mcp.list': async () => ({ configs: await earlierConfigs(context), unfinished: await readUnfinished(context) }),
    'mcp.review': ({ path, approve, ...recipients }) => reviewConfig(context, path, recipients, approve),
    async 'mcp.tools'({ path }, { signal, report }) {
      const recipe = environmentRecipe({ environment: 'mcp', mcp_config: path }, { data: 'none' })
      report(startingProgress(recipe))
      await using environment = await EnvironmentProcess.open(context, recipe, signal)
      return { tools: environment.traits.tools }
    },

    'tasks.builtIn': () => ({ mcp_config: EXAMPLE_CONFIG, sets: builtInTasks }),
    'tasks.draft': ({ recipe, ...request }, call) =>
      draftTasks(context, environmentRecipe(recipe, { data: 'none' }), request, call),
    async 'tasks.check'({ calls, tools, enabled }) {
      // Ajv is slow to load, and no other call of a host needs it.
      const { callProblem, callWarning } = await import('../../environments/mcp/call-check')
      const findings = calls.map((expected) => ({
        problem: expected.map((call) => callProblem(call, tools, enabled)).find(Boolean),
        warning: expected.map((call) => callWarning(call, tools)).find(Boolean),
      }))
      return { findings }
    },
    'tasks.save': ({ tasks, out }, call) =>
      writeRows(context, tasks, { name: 'Drafted tasks', out, ifNone: ['There are no tasks.', 'Add one.'] }, call),

    'episodes.try': ({ recipe, place }, call) => tryEpisodes(context, recipe, call, place),

    async 'episodes.demonstrate'({ recipe, count, out }, call) {
      const learner = [recipe.from, recipe.model].find((name) => typeof name === 'string')
      const { rows, fault, warnings } = await demonstrate(context, environmentRecipe(recipe), { count, learner }, call)
      const hint =
        'Give MCP tasks their `calls`, or a module a `solution`. Or write a few conversations, and train on them with `sft`.'
      const written = await writeRows(
        context,
        savedRows(context.home, rows),
        { name: 'Warm start', out, ifNone: [`No task has a known solution that earns its reward.${fault}`, hint] },
        call,
      )
      return { ...written, warnings }
    },

    'episodes.groups': ({ run, held_out, skip, count }) =>
      summarizeGroups(db, agentRun(run).run, held_out, skip, count),

    'episodes.group'({ run, group }) {
      const task = findGroupTask(db, run, group)
      if (!task) throw new WhetstoneError('not_found', `The run ${run} has no such group.`, 'Choose another.')
      return { task, episodes: readGroup(db, group).map((episode) => Episode.parse(episode)) }
    },

    async 'episodes.list'({ run, held_out }, { signal, report }) {
      for (const group of listGroups(db, { run: agentRun(run).run, held_out })) {
        if (signal.aborted) break
        for (const episode of readGroup(db, group)) report(Episode.parse(episode))
        await setImmediate()
      }
      return {}
    },

    'episodes.save'({ run: id, method, min_reward, out }, call) {
      const run = agentRun(id)
      const ifNone: [string, string] = [
        `The run ${id} has no ${savedRowNames[method]}.`,
        `Train it further, or lower the least reward.${isPromptsOnly(run.recipe.environment) ? ' Replies that were cut off are not saved.' : ''}`,
      ]
      return writeRows(
        context,
        savedRows(context.home, goodRows(context, run, method, min_reward)),
        { name: `Episodes of ${run.name}`, out, ifNone },
        call,
      )
    },
  }
}
