/** The words and the figures in which a task's scores are told, on screen and on the command line. */
import type { Results } from './results'
import { type Baseline, SIMILAR_LENGTH, TaskMetricName, taskMetrics } from './task-metrics'

/** The metrics that count the rows that are wholly right. */
const COUNTS_RIGHT_ROWS = ['accuracy', 'exact', 'json_exact', 'number', 'tool_call', 'judge']
/** Whether a metric is a share of the rows, and so is shown as a percentage. */
export const isShare = (name: string) =>
  COUNTS_RIGHT_ROWS.includes(name) || ['json_valid', SIMILAR_LENGTH.name].includes(name)

/** A share in whole percent. One that is nearly all or nearly none is never rounded to all or none. */
export function percent(share: number): string {
  const whole = Math.round(100 * share)
  if (whole === 100 && share < 1) return `${Math.floor(1000 * share) / 10}%`
  return whole === 0 && share > 0 ? `${Math.ceil(1000 * share) / 10}%` : `${whole}%`
}

export function metricLabel(name: string): string {
  if (name === SIMILAR_LENGTH.name) return SIMILAR_LENGTH.label
  const builtIn = TaskMetricName.safeParse(name).data
  return builtIn ? taskMetrics[builtIn].label : name
}

/** A share of rows as a percentage, and any other score as a decimal. */
export const metricFigure = (name: string, value: number) => (isShare(name) ? percent(value) : value.toFixed(2))

/** A difference between two scores, with its sign, in percentage points for a share of rows. */
export function gainFigure(name: string, value: number): string {
  const digits = isShare(name) ? String(Math.round(100 * Math.abs(value))) : Math.abs(value).toFixed(2)
  return Number(digits) === 0 ? digits : `${value < 0 ? '-' : '+'}${digits}`
}

export const baselineLabels: Record<Baseline['name'], string> = {
  untuned: 'the untuned model',
  prompted: 'the untuned model with a good prompt',
  commonest: 'always giving the commonest answer',
  longer: 'always preferring the longer reply',
}

/** Writes a count as `toLocaleString` would, without loading `Intl`. */
export const grouped = (count: number) => String(count).replace(/\B(?=(\d{3})+$)/g, ',')

/** The result in one sentence, such as "It gets 86% of 231 held-out rows right, up from 3%." */
export function sentenceOf(
  { headline, rows, before, after }: Pick<Results, 'headline' | 'rows' | 'before' | 'after'>,
  noun = 'held-out row',
): string {
  const [value, earlier] = [after.metrics[headline]!, before?.metrics[headline]]
  const [figure, counted] = [metricFigure(headline, value), `${grouped(rows)} ${noun}${rows === 1 ? '' : 's'}`]
  const result = COUNTS_RIGHT_ROWS.includes(headline)
    ? `${headline === 'judge' ? 'By the judge, it' : 'It'} gets ${figure} of ${counted} right`
    : `It scores ${figure} for ${metricLabel(headline)} on ${counted}`
  if (earlier === undefined) return `${result}.`
  const was = metricFigure(headline, earlier)
  return was === figure
    ? `${result}, as it did before training.`
    : `${result}, ${value > earlier ? 'up' : 'down'} from ${was}.`
}

const capitalised = (text: string) => text.charAt(0).toUpperCase() + text.slice(1)

/** A plain sentence for each baseline that the trained model is not clearly ahead of. */
export function baselineNotes(headline: string, baselines: Baseline[]): string[] {
  return baselines.flatMap(({ name, metrics, gain }) => {
    const lead = gain?.[headline]
    if (!lead || lead.interval[0] > 0) return []
    const rival = `${baselineLabels[name]} (${metricFigure(headline, metrics[headline]!)})`
    if (lead.value > 0) return `Its lead over ${rival} is small enough to be chance. More held-out rows would tell.`
    const verdict = `${capitalised(rival)} does ${lead.interval[1] < 0 ? 'better' : lead.value < 0 ? 'at least as well' : 'as well'}`
    return name === 'prompted' ? `${verdict}, so this training has gained nothing over prompting.` : `${verdict}.`
  })
}
