import type { Rejection } from '../../contract/dataset'
import type { Method } from '../../contract/methods'
import { metricNames, metrics, type MetricSpec } from '../../contract/metrics'
import { referenceTo, type RoleModel } from '../../contract/roles'
import { Recipe } from '../../contract/recipe'
import type { DataSummary, Measures, Run, Sampling, Score } from '../../contract/run'
import { traitsOf } from '../../contract/run-kinds'
import { metricFigure, metricLabel } from '../../contract/score-text'
import { describeSkill } from './forecast-summaries'
import { describePairScores } from './results-summary'
import { count, duration, loss, oneLine, size, table } from './text'

const REJECTIONS_SHOWN = 10

/** The reason and the text of each of the first few of `total` rejected rows. */
export function describeRejections(rejected: Rejection[], total: number): string[] {
  const shown = rejected.slice(0, REJECTIONS_SHOWN)
  const lines = shown.flatMap(({ row, line = row, file, reason, text }) => [
    `  row ${line}${file ? ` of ${oneLine(file, 60)}` : ''}: ${oneLine(reason, 200)}`,
    ...(text ? [`    ${oneLine(text, 100)}`] : []),
  ])
  return total > shown.length ? [...lines, `  and ${count(total - shown.length)} more`] : lines
}

export function describeData({ train_rows, eval_rows, truncated, dropped }: DataSummary, method: Method): string {
  return [
    `${count(train_rows, traitsOf({ method }).dataUnit)} to train on`,
    eval_rows > 0 && `${count(eval_rows)} held out`,
    truncated > 0 && `${count(truncated)} cut short`,
    dropped > 0 && `${count(dropped)} left out`,
  ]
    .filter(Boolean)
    .join(', ')
}

export function describeSteps({ steps, total_steps }: Run): string {
  return total_steps === null ? count(steps) : `${count(steps)} of ${count(total_steps)}`
}

export function describeScores({ before, after }: Run): string | null {
  const figure = (score: Score) => loss(score.loss ?? score.reward!)
  return before && `${figure(before)}${after ? ` → ${figure(after)}` : ' at the start'}`
}

/** The headline metric of the run's task, such as "accuracy 3% → 86%". Null until the run has been scored on it. */
export function describeHeadline({ before, after }: Run): string | null {
  const [name] = Object.keys(after?.metrics ?? {})
  if (name === undefined) return null
  const values = [before, after].flatMap((score) => score?.metrics?.[name] ?? [])
  return `${metricLabel(name)} ${values.map((value) => metricFigure(name, value)).join(' → ')}`
}

/** Formats the secondary metrics, or returns null when there are none. The main score is shown separately. */
export function describeMeasures({ reward: _mainScore, ...measures }: Measures): string | null {
  const shown: [keyof Measures, MetricSpec][] = [
    ['accuracy', { label: 'accuracy', scale: 'share' }],
    ...metricNames.map((name): [keyof Measures, MetricSpec] => [name, metrics[name]]),
    ['kl', { label: 'KL', scale: 'number' }],
    ['margin', { label: 'margin', scale: 'number' }],
    ['chosen_reward', { label: 'chosen reward', scale: 'number' }],
    ['rejected_reward', { label: 'rejected reward', scale: 'number' }],
  ]
  const parts = shown.flatMap(([name, { label, scale, hidesZero }]) => {
    const value = (measures as Measures)[name]
    if (value === undefined || (hidesZero && value === 0)) return []
    return `${label} ${scale === 'share' ? `${Math.round(100 * value)}%` : value.toFixed(scale === 'count' ? 0 : 3)}`
  })
  return parts.join(', ') || null
}

export function describeSampling({ step, replies }: Sampling): string {
  const lines = replies.map(({ prompt, reply }) => `  ${oneLine(prompt, 200)}\n    ${oneLine(reply, 400)}`)
  return [`Sample replies at step ${step}:`, ...lines].join('\n')
}

function describeCheckpoints({ checkpoints, checkpoint }: Run): string | null {
  if (checkpoints.length < 2) return checkpoint === null ? null : `step ${checkpoint}`
  return `steps ${oneLine(checkpoints.join(', '), 60)}; ${checkpoint} is used`
}

function describeRole(used: RoleModel): [string, string] {
  const sha256 = (used.weights_sha256 ?? used.model_sha256).slice(0, 12)
  return [Recipe.shape[used.role].meta()!.title!, `${referenceTo(used)} (${used.model_name}, SHA-256 ${sha256}…)`]
}

export function describeRun(run: Run): string {
  const { hasLanguageModel, mainScore, speedUnit } = traitsOf(run.recipe)
  const speed = run.seconds > 0 ? `${duration(run.seconds)}, ${count(run.tokens / run.seconds)} ${speedUnit}s/s` : null
  const facts = table([
    ['Run', `${run.run} (${run.name})`],
    ['Status', run.status],
    ['Model', run.model_name],
    ...run.roles.map(describeRole),
    [
      'Method',
      `${run.recipe.method}${hasLanguageModel ? `, ${run.recipe.tuning} tuning` : ''}${run.recipe.from ? `, from ${run.recipe.from}` : ''}`,
    ],
    ['Data', run.data && describeData(run.data, run.recipe.method)],
    ['Steps', describeSteps(run)],
    [`Held-out ${mainScore}`, describeScores(run)],
    ['Held-out rows', describeHeadline(run) ?? (run.after && describeMeasures(run.after))],
    ['Time', speed],
    ['Peak memory', run.peak_mb === null ? null : size(run.peak_mb * 2 ** 20)],
    ['Device', run.device && `${run.device}, ${run.kernels} kernels`],
    ['Saved', describeCheckpoints(run)],
  ])
  const scores = run.after?.channels ? describeSkill(run.after.channels) : describePairScores(run.after)
  return scores ? `${facts}\n\n${scores}` : facts
}
