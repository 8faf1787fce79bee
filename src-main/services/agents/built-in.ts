/** The tasks that ship with Whetstone, in resources/agents. */
import { builtInEnvironments, environments } from '../../contract/environments'
import { installedPath } from '../../formats/installation'

type Fields = Record<string, unknown>

export const builtInTasks = builtInEnvironments.flatMap((environment) => {
  const { tasks } = environments[environment]
  if (!tasks) return []
  const { folder, name, description } = tasks
  const file = (suffix: string) => installedPath('resources', 'agents', folder, `${folder}${suffix}.jsonl`)
  return { environment, name, description, path: file(''), held_out: file('-held-out') }
})

/** Fills in the built-in tasks when a recipe names an environment and no data. */
export function withBuiltInTasks(fields: Fields): Fields {
  const tasks = builtInTasks.find(({ environment }) => environment === fields.environment)
  if (!tasks || environments[tasks.environment].tasksAreExamples || fields.data != null) return fields
  return {
    ...fields,
    data: tasks.path,
    eval_data: fields.eval_data ?? (fields.eval_fraction == null ? tasks.held_out : null),
  }
}
