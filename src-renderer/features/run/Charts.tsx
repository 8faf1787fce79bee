import { methods } from '@contract/methods'
import { isActive, type RunDetail } from '@contract/run'
import { useMemo } from 'react'
import { formatFinePercent, formatPercent, plural } from '../../components/format'
import { LineChart } from '../../components/LineChart'
import { type Chart, charts, taskChart } from './chart-table'
import { alignedColumns, trackedMetric, valueAt } from './measures'

/**
 * The last step on the x axis. While a run is active, the axis doubles each time it fills up, so that the first steps
 * of a long run are not squeezed against the left edge.
 */
function axisEnd({ status, steps, total_steps }: RunDetail): number {
  if (!isActive(status)) return steps
  return Math.min(total_steps ?? 0, 2 ** Math.ceil(Math.log2(Math.max(64, steps))))
}

function ChartCard({ chart, run }: { chart: Chart; run: RunDetail }) {
  const { metrics, evaluations } = run
  // A held-out score need not have every measure that a step has. That of episodes has no loss.
  const isScored = chart.lines.some(
    ({ from, key }) => from === 'evaluations' && evaluations.some((point) => valueAt(point, key) !== undefined),
  )
  const lines = useMemo(() => chart.lines.filter(({ from }) => isScored || from === 'metrics'), [chart, isScored])
  const data = useMemo(
    () => alignedColumns(lines.map(({ from, key }) => [from === 'metrics' ? metrics : evaluations, key])),
    [metrics, evaluations, lines],
  )
  return (
    <div className="card">
      <LineChart
        summary={`${chart.name} over ${plural(run.steps, 'step')}`}
        lines={lines}
        data={data}
        lastStep={Math.max(1, axisEnd(run))}
        format={chart.format}
        formatAxis={chart.format === formatPercent ? formatFinePercent : chart.formatAxis}
      />
    </div>
  )
}

export function Charts({ run }: { run: RunDetail }) {
  const metric = trackedMetric(run)
  const ofTask = useMemo(() => (metric === undefined ? [] : [taskChart(metric)]), [metric])
  const shown = [...methods[run.recipe.method].charts.map((name) => charts[name]), ...ofTask].filter(
    ({ isShown }) => isShown?.(run) ?? true,
  )
  return (
    <div className={shown.length > 1 ? 'chart-grid' : undefined}>
      {shown.map((chart) => (
        <ChartCard key={chart.name} chart={chart} run={run} />
      ))}
    </div>
  )
}
