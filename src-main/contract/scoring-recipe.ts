/** The recipe fields that say how a run is scored on its task, and the rules for the names of metrics. */
import { closest } from 'fastest-levenshtein'
import { z } from 'zod'
import { methodsWith } from './methods'
import { about, count } from './recipe-field'
import { TaskMetricName } from './task-metrics'

export const forScoredTasks = { method: methodsWith('metrics') }
const MAX_METRICS = 32
const builtInNames = TaskMetricName.options.map((name) => `\`${name}\``).join(', ')

/** Each entry is the name of a built-in metric, or the path of a module. */
export const MetricList = z.array(z.string().min(1)).max(MAX_METRICS)

export const scoringFields = {
  metrics: MetricList.optional().meta(
    about(
      'Metrics',
      `Any of ${builtInNames}, or a module's path. By default, those that suit the data. \`[]\` for none.`,
      forScoredTasks,
    ),
  ),
  schema: z
    .string()
    .min(1)
    .optional()
    .meta(
      about(
        'JSON Schema',
        'A file with the JSON Schema that replies are held to. By default, one is inferred from JSON answers.',
        forScoredTasks,
      ),
    ),
  augment: z
    .boolean()
    .default(true)
    .meta(
      about(
        'Vary copied values',
        'Where JSON answers copy values from their prompts, also train with values swapped between similar rows.',
        { method: methodsWith('augment') },
      ),
    ),
  hold_out_like: z
    .string()
    .min(1)
    .optional()
    .meta(
      about(
        'Hold out like',
        'An earlier run. The prompts that it held out are held out again, in place of a share, so that the scores compare.',
        forScoredTasks,
      ),
    ),
  best_metric: z
    .string()
    .min(1)
    .optional()
    .meta(
      about(
        'Best by',
        'The metric that `keep_best` and `patience` follow, in place of `loss`. It implies `keep_best`.',
        forScoredTasks,
      ),
    ),
  score_rows: count
    .optional()
    .meta(
      about(
        'Rows to score',
        'How many held-out rows the metrics are measured on. By default, as many as take under a quarter of the run.',
        forScoredTasks,
      ),
    ),
}

export const isModulePath = (entry: string) => /\.[cm]?[jt]s$/.test(entry)

/** The name under which a metric is reported. A module goes by its file's name, without the extension. */
export function metricNameOf(entry: string): string {
  return isModulePath(entry) ? entry.replace(/^.*[\\/]|\.\w+$/g, '') : entry
}

/** The name of the task's metric that ranks a run's checkpoints. Undefined when the loss or the reward does. */
export function rankingMetric(recipe: { method: string; best_metric?: string | undefined }): string | undefined {
  const { method, best_metric } = recipe
  const applies = (forScoredTasks.method as string[]).includes(method)
  return applies && best_metric !== undefined && best_metric !== 'loss' ? metricNameOf(best_metric) : undefined
}

/** The `judge` of a recipe that asks for the metric of that name. The recipe need not be validated yet. */
export function judgeOfReplies({ metrics, best_metric, judge }: Record<string, unknown>): unknown {
  return [metrics, best_metric].flat().includes('judge') ? judge : undefined
}

/** Why a list of metrics cannot be used on any data, with what to do about it. */
export function metricListFault(entries: string[]): [message: string, hint: string] | undefined {
  const builtIn: string[] = TaskMetricName.options
  const unknown = entries.find((entry) => !builtIn.includes(entry) && !isModulePath(entry))
  if (unknown !== undefined) {
    const nearest = closest(unknown.slice(0, 64).toLowerCase(), builtIn)
    return [`There is no metric "${unknown}".`, `Did you mean "${nearest}"? A module's path ends in .js or .ts.`]
  }
  const taken = new Set([...builtIn, 'loss', '__proto__'])
  for (const path of new Set(entries.filter(isModulePath))) {
    const name = metricNameOf(path)
    if (taken.has(name)) return [`The module ${path} has the name of another metric.`, 'Rename its file.']
    taken.add(name)
  }
  return undefined
}
