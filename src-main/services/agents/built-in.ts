/** The tasks that ship with Whetstone, in resources/agents. */
import { installedPath } from '../../formats/installation'

type Fields = Record<string, unknown>

function taskSet(environment: string, stem: string, name: string, description: string) {
  const file = (suffix: string) => installedPath('resources', 'agents', stem, `${stem}${suffix}.jsonl`)
  return { environment, name, description, path: file(''), held_out: file('-held-out') }
}

export const builtInTasks = [
  taskSet('math', 'sums', 'Workshop sums', 'Adding and taking away, in words.'),
  taskSet('code_review', 'code-review', 'Python bugs', 'Short functions with one bug each, from easy to hard.'),
  taskSet('scienceworld', 'scienceworld', 'Finding things', "Five of the simulator's shortest kinds of task."),
  taskSet(
    'mcp',
    'stockroom',
    'Stockroom questions',
    'Stock and prices. Half of them take two calls, one after the other.',
  ),
]

/** For a recipe that names its environment and no data. Those of `mcp` suit only the example server. */
export function withBuiltInTasks(fields: Fields): Fields {
  const tasks = builtInTasks.find(({ environment }) => environment === fields.environment && environment !== 'mcp')
  if (!tasks || fields.data != null) return fields
  return {
    ...fields,
    data: tasks.path,
    eval_data: fields.eval_data ?? (fields.eval_fraction == null ? tasks.held_out : null),
  }
}
