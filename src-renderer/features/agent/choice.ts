/** What the wizard knows of the agent that is being set up. */
import { isBuiltIn } from '@contract/agent'
import type { Dataset } from '@contract/dataset'
import { isAgent } from '@contract/methods'
import type { Recipe } from '@contract/recipe'
import { queryOptions, useQuery } from '@tanstack/react-query'
import { call } from '../../api/connection'
import { type AgentDraft, draft, updateDraft } from '../wizard/draft'

export const environments = {
  mcp: { name: 'Your tools', text: 'Paste an MCP configuration. It learns to call those tools to get tasks done.' },
  math: { name: 'Maths', text: 'It answers questions, and earns a reward when its final number is right.' },
  code_review: { name: 'Code review', text: 'It mends Python functions, with real tests and a real linter.' },
  scienceworld: {
    name: 'ScienceWorld',
    text: 'It does experiments in a text world. This needs Java and the simulator.',
  },
  module: { name: 'Your own code', text: 'A JavaScript or TypeScript file that sets tasks and gives rewards.' },
}

export const builtInQuery = queryOptions({
  queryKey: ['built-in tasks'],
  queryFn: () => call('tasks.builtIn', {}),
  staleTime: Infinity,
})

/** What was chosen for another kind is kept, in case the person comes back to it. */
export function beginAgent(kind: AgentDraft['kind']): void {
  const { agent, settings } = draft.get()
  updateDraft({
    agent: { kind, fields: agent?.fields ?? {} },
    grid: null,
    step: 'environment',
    settings: agent ? settings : {},
  })
}

/** The environment of a run, to go on in. */
export function agentOf({ method, environment, mcp_config, tools, mcp_folder, mcp_reset }: Recipe): AgentDraft | null {
  if (!isAgent(method)) return null
  return isBuiltIn(environment)
    ? { kind: environment, fields: { mcp_config, tools, mcp_folder, mcp_reset } }
    : { kind: 'module', fields: { environment } }
}

export function changeAgent(fields: AgentDraft['fields']): void {
  const agent = draft.get().agent!
  updateDraft({ agent: { ...agent, fields: { ...agent.fields, ...fields } } })
}

export function isReady({ kind, fields }: AgentDraft): boolean {
  return kind === 'mcp' ? !!fields.tools?.length : kind !== 'module' || !!fields.environment
}

/** The recipe fields that the environment step has decided. */
export function environmentFields({ kind, fields }: AgentDraft): Record<string, unknown> {
  const { environment, ...mcp } = fields
  return { environment: kind === 'module' ? environment : kind, ...(kind === 'mcp' && mcp) }
}

/** The tasks that ship for this environment, if any do. */
export function useBuiltInTasks(agent: AgentDraft | null) {
  const known = useQuery(builtInQuery).data
  if (agent?.kind === 'mcp' && agent.fields.mcp_config !== known?.mcp_config) return undefined
  return known?.sets.find(({ environment }) => environment === agent?.kind)
}

export function useHeldOutFile(agent: AgentDraft | null, dataset: Dataset): { eval_data?: string } {
  const tasks = useBuiltInTasks(agent)
  return tasks?.name === dataset.name ? { eval_data: tasks.held_out } : {}
}
