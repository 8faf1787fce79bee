/** A task's scores, as `train`, `runs show`, `eval` and `compare` print them. */
import { type ComparedScores, notesOf } from '../../contract/comparison'
import type { Calibration, Results } from '../../contract/results'
import type { Score } from '../../contract/run'
import { baselineNotes, gainFigure, metricFigure, metricLabel, percent } from '../../contract/score-text'
import { type Baseline, type Difference, PairScores, type TaskScores } from '../../contract/task-metrics'
import { count, oneLine, table } from './text'

const CONFUSIONS_SHOWN = 5

const rowNames: Record<Baseline['name'], string> = {
  untuned: 'Untuned',
  prompted: 'Untuned, good prompt',
  commonest: 'Commonest answer',
  longer: 'The longer reply wins',
}

/** A score and its interval, such as "86% (81% to 90%)". */
function withInterval({ metrics, intervals }: TaskScores, name: string): string {
  const [value, interval] = [metrics[name], intervals[name]]
  if (value === undefined || !interval) return ''
  return `${metricFigure(name, value)} (${interval.map((end) => metricFigure(name, end)).join(' to ')})`
}

export function describeCalibration({ error, confident_half }: Calibration): string {
  const half =
    confident_half === undefined ? '' : `The most confident half of the rows is ${percent(confident_half)} right. `
  return `${half}The expected calibration error is ${error.toFixed(3)}.`
}

/** One model's scores, with a line for each metric. */
export function describeTaskScores(scores: TaskScores): string {
  const rows = Object.keys(scores.metrics).map((name) => [metricLabel(name), withInterval(scores, name)])
  return table([['METRIC', 'SCORE (95% INTERVAL)'], ...rows])
}

/** A paired difference and its interval, such as "+83 (+78 to +88)". */
function describeGain(name: string, difference: Difference | undefined): string {
  const figure = (value: number) => gainFigure(name, value)
  return difference ? `${figure(difference.value)} (${difference.interval.map(figure).join(' to ')})` : ''
}

/** The scores of a comparison's contenders, and each one's lead over every contender that is listed before it. */
export function describeContenders(task: ComparedScores, names: string[]): string {
  const { scores, headline, rows } = task
  const metrics = Object.keys(scores[0]!.metrics)
  const leads = scores.flatMap(({ leads }, index) =>
    leads.slice(0, index).map((lead, rival) => [names[index]!, names[rival]!, describeGain(headline, lead)]),
  )
  return [
    table([
      ['MODEL', ...metrics.map((name) => metricLabel(name).toUpperCase())],
      ...scores.map((own, index) => [names[index]!, ...metrics.map((name) => withInterval(own, name))]),
    ]),
    table([['MODEL', 'AGAINST', `LEAD IN ${metricLabel(headline).toUpperCase()}`], ...leads]),
    [
      `Each was scored on the same ${count(rows, 'held-out row')}. Brackets hold 95% intervals.`,
      ...notesOf(task, names),
    ]
      .map((line) => oneLine(line))
      .join('\n'),
  ].join('\n\n')
}

function describeBaselines({ after, baselines, headline }: Pick<Results, 'after' | 'baselines' | 'headline'>): string {
  const names = Object.keys(after.metrics)
  const cells = (scores: TaskScores) => names.map((name) => withInterval(scores, name))
  const lead = ({ gain }: Baseline) => describeGain(headline, gain?.[headline])
  return table([
    ['MODEL', ...names.map((name) => metricLabel(name).toUpperCase()), 'GAIN OVER IT'],
    ['Trained', ...cells(after), ''],
    ...baselines.map((baseline) => [rowNames[baseline.name], ...cells(baseline), lead(baseline)]),
  ])
}

/** A reward model's accuracy beside its baseline. Undefined for the score of any other model. */
export function describePairScores(score: Score | null): string | undefined {
  const after = PairScores.safeParse(score).data
  if (!after) return undefined
  const { baselines, scored_rows, similar_length_rows } = after
  return [
    describeBaselines({ after, baselines, headline: 'accuracy' }),
    `Brackets hold 95% intervals. In ${count(similar_length_rows)} of ${count(scored_rows, 'pair')}, the lengths are within 20%.`,
    ...baselineNotes('accuracy', baselines),
  ].join('\n')
}

export function describeResults(results: Results): string {
  const { sentence, notes, headline, calibration, confusions } = results
  const confused = confusions
    .slice(0, CONFUSIONS_SHOWN)
    .map(({ answer, reply, rows }) => [count(rows), oneLine(answer, 48), oneLine(reply, 48)])
  return [
    [sentence, ...notes].map((line) => oneLine(line)).join('\n'),
    `${describeBaselines(results)}\nBrackets hold 95% intervals. The gain is in ${oneLine(metricLabel(headline))}, on the same rows.`,
    calibration && describeCalibration(calibration),
    confused.length > 0 && `The commonest confusions:\n${table([['ROWS', 'ANSWER', 'REPLY'], ...confused])}`,
  ]
    .filter(Boolean)
    .join('\n\n')
}
