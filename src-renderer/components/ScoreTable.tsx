import './ScoreTable.css'
import { gainFigure, isShare, metricFigure } from '@contract/score-text'
import type { Difference, Interval, TaskScores } from '@contract/task-metrics'
import type { ReactNode } from 'react'
import { formatInterval, metricHelp, metricTitle } from './task-score'
import { Term } from './Tip'

export interface ScoreRow {
  name: ReactNode
  scores: TaskScores
  /** The paired difference in the headline metric, in the sense that the table's `difference` explains. */
  difference?: Difference | undefined
  /** Sets the row apart as the one that the table is about. */
  isMain?: boolean
}

interface ScoreTableProps {
  label: string
  /** The metrics to show. The first is the headline, which is also drawn as a bar. */
  metrics: string[]
  rows: ScoreRow[]
  /** The heading of the column of differences, and what they mean. */
  difference: { title: string; means: string }
}

const length = (share: number) => `${100 * share}%`

/** A bar as long as `value`, with its interval drawn across its end. The figures beside it say the same in words. */
export function ShareBar({ value, interval }: { value: number; interval?: Interval | undefined }) {
  return (
    <span className="share-bar" aria-hidden>
      <span className="filled" style={{ width: length(value) }} />
      {interval && (
        <span className="interval" style={{ left: length(interval[0]), width: length(interval[1] - interval[0]) }} />
      )}
    </span>
  )
}

function Value({ value, range }: { value: string; range: string | undefined }) {
  return (
    <span className="lines">
      <span className="strong">{value}</span>
      <span className="muted small">{range}</span>
    </span>
  )
}

function ScoreCell({ scores, metric, hasBar }: { scores: TaskScores; metric: string; hasBar: boolean }) {
  const [value, interval] = [scores.metrics[metric], scores.intervals[metric]]
  if (value === undefined) return <td className="muted">–</td>
  return (
    <td>
      <span className={hasBar ? 'with-bar' : undefined}>
        <Value value={metricFigure(metric, value)} range={interval && formatInterval(metric, interval)} />
        {hasBar && <ShareBar {...{ value, interval }} />}
      </span>
    </td>
  )
}

/** The scores of several models on the same rows, each with its 95% interval. */
export function ScoreTable({ label, metrics, rows, difference }: ScoreTableProps) {
  const hasDifferences = rows.some((row) => row.difference)
  const formatGain = (value: number) => gainFigure(metrics[0]!, value).replace('-', '−')
  return (
    <div className="stack tight">
      <div className="table-card" role="group" aria-label={label} tabIndex={0}>
        <table className="scores figures">
          <thead>
            <tr>
              <td />
              {metrics.map((metric) => (
                <th key={metric} scope="col">
                  <Term means={metricHelp(metric)}>{metricTitle(metric)}</Term>
                </th>
              ))}
              {hasDifferences && (
                <th scope="col">
                  <Term means={difference.means}>{difference.title}</Term>
                </th>
              )}
            </tr>
          </thead>
          <tbody>
            {rows.map(({ name, scores, difference, isMain }, index) => (
              <tr key={index} className={isMain ? 'main' : undefined}>
                <th scope="row">{name}</th>
                {metrics.map((metric, column) => (
                  <ScoreCell key={metric} {...{ scores, metric }} hasBar={column === 0} />
                ))}
                {hasDifferences && (
                  <td>
                    {difference && (
                      <Value
                        value={`${formatGain(difference.value)}${isShare(metrics[0]!) ? ' points' : ''}`}
                        range={difference.interval.map(formatGain).join(' to ')}
                      />
                    )}
                  </td>
                )}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      <p className="muted small">
        Under each score is the{' '}
        <Term means="A 95% interval, found by drawing the scored rows again at random many times. More rows narrow it.">
          range
        </Term>{' '}
        that it could have on other rows like these.
      </p>
    </div>
  )
}
