/** The table of built-in environments. Each is implemented in environments/<name>/provider.ts, with `-` for `_`. */

interface EnvironmentSpec {
  /** The title and the text of its card in the wizard. */
  card: { name: string; text: string }
  /** The tasks that ship for it, in resources/agents/<folder>, if any do. */
  tasks?: { folder: string; name: string; description: string }
  /** The columns of a task that it reads, besides the prompt and the answer. */
  columns: string[]
  /** Set when those tasks work only with an example set-up, so a recipe with no `data` must not default to them. */
  tasksAreExamples?: true
  /** Set when every episode is a single reply. */
  singleTurn?: true
  /** Set when it gives no reward, and reads nothing of a row but its prompt. */
  promptsOnly?: true
}

/** Keyed by the value of the recipe key `environment`. */
const table = {
  math: {
    card: { name: 'Maths', text: 'It answers questions, and earns a reward when its final number is right.' },
    tasks: { folder: 'sums', name: 'Workshop sums', description: 'Adding and taking away, in words.' },
    columns: [],
    singleTurn: true,
  },
  code_review: {
    card: { name: 'Code review', text: 'It mends Python functions, with real tests and a real linter.' },
    tasks: {
      folder: 'code-review',
      name: 'Python bugs',
      description: 'Short functions with one bug each, from easy to hard.',
    },
    columns: ['code', 'tests', 'hidden_tests', 'fix', 'facts'],
  },
  scienceworld: {
    card: { name: 'ScienceWorld', text: 'It does experiments in a text world. This needs Java and the simulator.' },
    tasks: {
      folder: 'scienceworld',
      name: 'Finding things',
      description: "Five of the simulator's shortest kinds of task.",
    },
    columns: ['task', 'variation', 'simplifications'],
  },
  mcp: {
    card: { name: 'Your tools', text: 'Paste an MCP configuration. It learns to call those tools to get tasks done.' },
    tasks: {
      folder: 'stockroom',
      name: 'Stockroom questions',
      description: 'Stock and prices. Half of them take two calls, one after the other.',
    },
    columns: ['calls', 'check', 'criteria'],
    tasksAreExamples: true,
  },
  none: {
    card: { name: 'Prompts alone', text: 'It replies to your prompts, and learns from a reward model or a teacher.' },
    columns: [],
    singleTurn: true,
    promptsOnly: true,
  },
} satisfies Record<string, EnvironmentSpec>

export type BuiltInEnvironment = keyof typeof table
export const environments: Record<BuiltInEnvironment, EnvironmentSpec> = table
export const builtInEnvironments = Object.keys(table) as BuiltInEnvironment[]

/** Any other value of `environment` is the path of the user's own module. */
export function isBuiltIn(environment: unknown): environment is BuiltInEnvironment {
  return builtInEnvironments.some((name) => name === environment)
}

/** Whether the tasks are bare prompts, whose replies only a reward model or a teacher can judge. */
export function isPromptsOnly(environment: unknown): boolean {
  return isBuiltIn(environment) && environments[environment].promptsOnly === true
}
