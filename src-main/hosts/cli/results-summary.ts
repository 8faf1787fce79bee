/** A task's scores, as `train`, `runs show` and `eval` print them. */
import type { Calibration, Results } from '../../contract/results'
import { gainFigure, metricFigure, metricLabel, percent } from '../../contract/score-text'
import type { Baseline, TaskScores } from '../../contract/task-metrics'
import { count, oneLine, table } from './text'

const CONFUSIONS_SHOWN = 5

const rowNames: Record<Baseline['name'], string> = {
  untuned: 'Untuned',
  prompted: 'Untuned, good prompt',
  commonest: 'Commonest answer',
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

function describeBaselines({ after, baselines, headline }: Results): string {
  const names = Object.keys(after.metrics)
  const cells = (scores: TaskScores) => names.map((name) => withInterval(scores, name))
  const lead = ({ gain }: Baseline) => {
    const figure = (value: number) => gainFigure(headline, value)
    const difference = gain?.[headline]
    return difference ? `${figure(difference.value)} (${difference.interval.map(figure).join(' to ')})` : ''
  }
  return table([
    ['MODEL', ...names.map((name) => metricLabel(name).toUpperCase()), 'GAIN OVER IT'],
    ['Trained', ...cells(after), ''],
    ...baselines.map((baseline) => [rowNames[baseline.name], ...cells(baseline), lead(baseline)]),
  ])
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
