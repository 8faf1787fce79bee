import type { Group } from '../../contract/agent'
import type { Rejection } from '../../contract/dataset'
import { isAgent, type Method } from '../../contract/methods'
import type { DataSummary, Measures, Run, Sampling, Score } from '../../contract/run'
import { describeSkill } from './forecast-summaries'
import { count, duration, loss, oneLine, size, table } from './text'

const REJECTIONS_SHOWN = 10

/** One line for each of the first few of `total` rejected rows. */
export function describeRejections(rejected: Rejection[], total: number): string[] {
  const lines = rejected
    .slice(0, REJECTIONS_SHOWN)
    .map(({ row, file, reason }) => `  row ${row}${file ? ` of ${oneLine(file, 60)}` : ''}: ${oneLine(reason, 200)}`)
  return total > lines.length ? [...lines, `  and ${count(total - lines.length)} more`] : lines
}

export function describeData({ train_rows, eval_rows, truncated, dropped }: DataSummary, method: Method): string {
  return [
    `${count(train_rows, method === 'forecast' ? 'window' : 'row')} to train on`,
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

export function describeTrial({ task, episodes, tied }: Group & { tied: boolean }): string {
  const described = episodes.map(({ attempt, reward, failure, turns }) =>
    [
      `Episode ${attempt + 1}: ${reward === null ? `abandoned. ${failure}` : `reward ${reward.toFixed(2)}`}`,
      ...turns.flatMap(({ action, observation }) => [
        `  ${oneLine(action, 160)}`,
        ...(observation === null ? [] : [`    ${oneLine(observation, 160)}`]),
      ]),
    ].join('\n'),
  )
  const verdict = tied
    ? 'They all scored alike, and such a group teaches nothing. If they all failed, see `whetstone agent warm-start`.'
    : 'Their rewards differ, so there is something to learn from.'
  return [`Task: ${oneLine(task.prompt.at(-1)!.content, 300)}`, ...described, verdict].join('\n\n')
}

/** Null for a method that has none. */
export function describeMeasures({
  accuracy,
  margin,
  chosen_reward,
  rejected_reward,
  success,
  invalid,
  abandoned,
}: Measures): string | null {
  const figures = Object.entries({ margin, 'chosen reward': chosen_reward, 'rejected reward': rejected_reward })
  const parts = figures.flatMap(([name, value]) => (value === undefined ? [] : `${name} ${value.toFixed(3)}`))
  const shares = Object.entries({ accuracy, success, 'invalid actions': invalid, abandoned: abandoned || undefined })
  const percents = shares.flatMap(([name, share]) => (share === undefined ? [] : `${name} ${Math.round(100 * share)}%`))
  return [...percents, ...parts].join(', ') || null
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
  const isForecast = run.recipe.method === 'forecast'
  const speed =
    run.seconds > 0
      ? `${duration(run.seconds)}, ${count(run.tokens / run.seconds)} ${isForecast ? 'windows' : 'tokens'}/s`
      : null
  const facts = table([
    ['Run', `${run.run} (${run.name})`],
    ['Status', run.status],
    ['Model', run.model_name],
    [
      'Method',
      `${run.recipe.method}${isForecast ? '' : `, ${run.recipe.tuning} tuning`}${run.recipe.from ? `, from ${run.recipe.from}` : ''}`,
    ],
    ['Data', run.data && describeData(run.data, run.recipe.method)],
    ['Steps', describeSteps(run)],
    [isAgent(run.recipe.method) ? 'Held-out reward' : 'Held-out loss', describeScores(run)],
    ['Held-out rows', run.after && describeMeasures(run.after)],
    ['Time', speed],
    ['Peak memory', run.peak_mb === null ? null : size(run.peak_mb * 2 ** 20)],
    ['Device', run.device && `${run.device}, ${run.kernels} kernels`],
    ['Saved', describeCheckpoints(run)],
  ])
  return run.after?.channels ? `${facts}\n\n${describeSkill(run.after.channels)}` : facts
}
