import type { Rejection } from '../../contract/dataset'
import type { DataSummary, Measures, Run, Sampling } from '../../contract/run'
import { count, duration, loss, oneLine, size, table } from './text'

const REJECTIONS_SHOWN = 10

/** One line for each of the first few of `total` rejected rows. */
export function describeRejections(rejected: Rejection[], total: number): string[] {
  const lines = rejected.slice(0, REJECTIONS_SHOWN).map(({ row, reason }) => `  row ${row}: ${oneLine(reason, 200)}`)
  return total > lines.length ? [...lines, `  and ${count(total - lines.length)} more`] : lines
}

export function describeData({ train_rows, eval_rows, truncated, dropped }: DataSummary): string {
  return [
    `${count(train_rows, 'row')} to train on`,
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
  return before && `${loss(before.loss)}${after ? ` → ${loss(after.loss)}` : ' at the start'}`
}

/** Null for a method that has none. */
export function describeMeasures({ accuracy, margin, chosen_reward, rejected_reward }: Measures): string | null {
  const figures = Object.entries({ margin, 'chosen reward': chosen_reward, 'rejected reward': rejected_reward })
  const parts = figures.flatMap(([name, value]) => (value === undefined ? [] : `${name} ${value.toFixed(3)}`))
  return [...(accuracy === undefined ? [] : [`accuracy ${Math.round(100 * accuracy)}%`]), ...parts].join(', ') || null
}

export function describeSampling({ step, replies }: Sampling): string {
  const lines = replies.map(({ prompt, reply }) => `  ${oneLine(prompt, 200)}\n    ${oneLine(reply, 400)}`)
  return [`Sample replies at step ${step}:`, ...lines].join('\n')
}

function describeCheckpoints({ checkpoints, checkpoint }: Run): string | null {
  if (checkpoints.length < 2) return checkpoint === null ? null : `step ${checkpoint}`
  return `steps ${oneLine(checkpoints.join(', '), 60)}; ${checkpoint} is used`
}

export function describeRun(run: Run): string {
  const speed = run.seconds > 0 ? `${duration(run.seconds)}, ${count(run.tokens / run.seconds)} tokens/s` : null
  return table([
    ['Run', `${run.run} (${run.name})`],
    ['Status', run.status],
    ['Model', run.model_name],
    [
      'Method',
      `${run.recipe.method}, ${run.recipe.tuning} tuning${run.recipe.from ? `, from ${run.recipe.from}` : ''}`,
    ],
    ['Data', run.data && describeData(run.data)],
    ['Steps', describeSteps(run)],
    ['Held-out loss', describeScores(run)],
    ['Held-out rows', run.after && describeMeasures(run.after)],
    ['Time', speed],
    ['Peak memory', run.peak_mb === null ? null : size(run.peak_mb * 2 ** 20)],
    ['Device', run.device && `${run.device}, ${run.kernels} kernels`],
    ['Saved', describeCheckpoints(run)],
  ])
}
