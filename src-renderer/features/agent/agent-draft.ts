/** Reads and updates the part of the wizard's draft that describes an agent's environment. */
import { builtInEnvironments, environments, isBuiltIn } from '@contract/environments'
import type { Dataset } from '@contract/dataset'
import type { Recipe } from '@contract/recipe'
import { traitsOf } from '@contract/run-kinds'
import { queryOptions, useQuery } from '@tanstack/react-query'
import { call } from '../../api/connection'
import { type AgentDraft, type Draft, draft, updateDraft } from '../wizard/draft'

/** The environments that the wizard offers, in order: the user's MCP tools first, and the user's own code last. */
export const environmentCards = {
  mcp: environments.mcp.card,
  ...Object.fromEntries(builtInEnvironments.map((name) => [name, environments[name].card])),
  module: { name: 'Your own code', text: 'A JavaScript or TypeScript file that sets tasks and gives rewards.' },
}

export const builtInQuery = queryOptions({
  queryKey: ['built-in tasks'],
  queryFn: () => call('tasks.builtIn', {}),
  staleTime: Infinity,
})

/** Takes a shelved agent up again. */
export function returnToAgent(shelved: NonNullable<Draft['shelved']>): void {
  updateDraft({ ...shelved, shelved: null, grid: null, step: 'environment' })
}

/**
 * Switches the draft to training an agent in this kind of environment. Fields entered for another kind are kept, in
 * case the user switches back. If an agent was shelved, it comes back instead, with any tasks that were just chosen.
 */
export function beginAgent(kind: AgentDraft['kind']): void {
  const { agent, settings, shelved, dataset } = draft.get()
  if (!agent && shelved) {
    // A held-out file belongs to the tasks that it was chosen for.
    const { eval_data: _file, eval_sheet: _sheet, ...general } = shelved.settings
    return returnToAgent(dataset ? { ...shelved, dataset, settings: general } : shelved)
  }
  updateDraft({
    agent: { kind, fields: agent?.fields ?? {} },
    grid: null,
    step: 'environment',
    settings: agent ? settings : {},
  })
}

/** Extracts the environment from a run's recipe, so that a later stage can reuse it. Null if the run has none. */
export function agentOf({ method, environment, mcp_config, tools, mcp_folder, mcp_reset }: Recipe): AgentDraft | null {
  if (!traitsOf({ method }).hasEpisodes) return null
  return isBuiltIn(environment)
    ? { kind: environment, fields: { mcp_config, tools, mcp_folder, mcp_reset } }
    : { kind: 'module', fields: { environment } }
}

/**
 * Selects an MCP configuration. The fields that it leaves out are cleared, as they applied to the previous one. They
 * come back if that one is chosen again.
 */
export function chooseConfig(fields: AgentDraft['fields']): void {
  const { agent, earlierConfig } = draft.get()
  const isAgain = fields.mcp_config !== undefined && fields.mcp_config === earlierConfig.mcp_config
  updateDraft({
    agent: { kind: 'mcp', fields: isAgain ? earlierConfig : fields },
    earlierConfig: agent?.fields.mcp_config ? agent.fields : earlierConfig,
  })
}

export function changeAgent(fields: AgentDraft['fields']): void {
  const agent = draft.get().agent!
  updateDraft({ agent: { ...agent, fields: { ...agent.fields, ...fields } } })
}

/** Whether the environment step is complete: MCP needs at least one tool, and a module needs its file. */
export function isReady({ kind, fields }: AgentDraft): boolean {
  return kind === 'mcp' ? !!fields.tools?.length : kind !== 'module' || !!fields.environment
}

/** The recipe fields that the environment step has decided. */
export function environmentFields({ kind, fields }: AgentDraft): Record<string, unknown> {
  const { environment, ...mcp } = fields
  return { environment: kind === 'module' ? environment : kind, ...(kind === 'mcp' && mcp) }
}

/** Returns the built-in task set for this environment, if any. For MCP, only the example server has one. */
export function useBuiltInTasks(agent: AgentDraft | null) {
  const known = useQuery(builtInQuery).data
  if (agent?.kind === 'mcp' && agent.fields.mcp_config !== known?.mcp_config) return undefined
  return known?.sets.find(({ environment }) => environment === agent?.kind)
}

/** Returns the `eval_data` field for a dataset that is a built-in task set, since each has its own held-out file. */
export function useHeldOutFile(agent: AgentDraft | null, dataset: Dataset): { eval_data?: string } {
  const tasks = useBuiltInTasks(agent)
  return tasks?.name === dataset.name ? { eval_data: tasks.held_out } : {}
}
