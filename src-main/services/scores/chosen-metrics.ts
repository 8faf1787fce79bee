/** Which metrics a model is scored by, and the checks that they pass before any long work begins. */
import { type ErrorCode, toFailure, WhetstoneError } from '../../contract/errors'
import type { Recipe } from '../../contract/recipe'
import { listedMetrics } from '../../contract/recipe-rules'
import { type TaskExample, type TaskSpec, taskKinds } from '../../contract/task'
import { callsOf } from '../../metrics/task/calls'
import { isBuiltInMetric } from '../../metrics/task/registry'
import { unreadableAnswers } from '../../metrics/task/score'
import type { Context } from '../../runtime/context'
import { isOutsideMetric, openOutsideMetric } from './outside-metrics'
import type { TaskTest } from './task-scoring'

/** The recipe's metrics, or else those that suit the task, and `best_metric` if that is not among them. */
export function metricsFor(recipe: Recipe, { kind }: Pick<TaskSpec, 'kind'>): string[] {
  return listedMetrics({ ...recipe, metrics: recipe.metrics ?? taskKinds[kind].metrics })
}

/** What the answers must hold for a metric to say anything. The other metrics apply to any text. */
const needs: Record<string, string> = {
  json_valid: 'JSON',
  json_exact: 'JSON',
  json_f1: 'JSON',
  number: 'a number',
  tool_call: 'a tool call',
}

/** How many of the answers lack what a metric needs. */
export function countUnfitAnswers(entry: string, examples: TaskExample[]): number {
  const answers = examples.map(({ answer }) => answer)
  if (entry === 'tool_call') return answers.filter((answer) => callsOf(answer).length === 0).length
  return isBuiltInMetric(entry) ? unreadableAnswers(entry === 'json_valid' ? 'json_exact' : entry, answers) : 0
}

/** A minus sign or a decimal point, both of which SQuAD's rules drop as punctuation. */
const SIGN_OR_POINT = /(?<![\p{L}\p{N}])-\p{Sc}?\d|\d\.\d/u
/** The share of the answers from which that can move the score by enough to matter. */
const NOTABLE_SHARE = 0.1

/** Warns when `exact` is blind to a part of many answers, and no other metric sees it. */
function blindSpotWarnings({ metrics, examples }: TaskTest): string[] {
  if (!metrics.includes('exact') || metrics.includes('number') || metrics.includes('accuracy')) return []
  const count = examples.filter(({ answer }) => SIGN_OR_POINT.test(answer.content)).length
  if (count < NOTABLE_SHARE * examples.length) return []
  return [
    `${count} of the ${examples.length} scored answers have a minus sign or a decimal point, which "exact" ignores: it takes -5 for 5, and 3.5 for 35. The metrics "number" and "accuracy" tell them apart.`,
  ]
}

/**
 * Throws when a metric that the user asked for fits none of the answers, and returns a warning for each that misses
 * some, or that misreads them. `code` says whether they asked in a recipe or in a request.
 */
export function checkMetricsFit(asked: string[], test: TaskTest, code: ErrorCode): string[] {
  const { task, examples } = test
  const warnings = asked.flatMap((entry) => {
    const unfit = countUnfitAnswers(entry, examples)
    if (unfit === examples.length) {
      const { label, metrics } = taskKinds[task.kind]
      const message = `The metric "${entry}" needs answers that hold ${needs[entry]}, and none of these does.`
      throw new WhetstoneError(code, message, `They look like ${label}. Use ${metrics.join(' or ')}.`)
    }
    // Making no call can be the right answer, and a reply can be valid JSON whatever the answer is.
    if (unfit === 0 || entry === 'tool_call' || entry === 'json_valid') return []
    return `${unfit} of the ${examples.length} scored answers do not hold ${needs[entry]}, so "${entry}" counts their rows as wrong.`
  })
  return [...warnings, ...blindSpotWarnings(test)]
}

/** Has each judge and module mark one right answer, so that one that does not work is found at once. */
export async function tryOutsideMetrics(context: Context, test: TaskTest, code: ErrorCode, signal: AbortSignal) {
  const example = test.examples[0]!
  for (const entry of test.metrics.filter(isOutsideMetric)) {
    try {
      await using metric = await openOutsideMetric(context, entry, test, signal)
      await metric.measure(example, example.answer)
    } catch (cause) {
      signal.throwIfAborted()
      const failure = toFailure(cause)
      const isModuleAtFault = entry !== 'judge' && failure.code === 'scoring_failed'
      throw isModuleAtFault ? new WhetstoneError(code, failure.message, failure.hint, { cause }) : cause
    }
  }
}
