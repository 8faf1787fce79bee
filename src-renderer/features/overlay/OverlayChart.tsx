import type { Run } from '@contract/run'
import { type ComponentProps, type ReactNode, useMemo } from 'react'
import { plural } from '../../components/format'
import { type Line, LineChart } from '../../components/LineChart'
import { Section } from '../../components/Page'
import type { Legend } from './labels'

interface OverlayChartProps extends Omit<ComponentProps<typeof LineChart>, 'lines' | 'summary'> {
  title: string
  /** The runs that have a line, in the order of the columns of `data`. */
  runs: Run[]
  legend: Legend
  marked: boolean
  aside?: ReactNode
}

/** A titled chart with a line for each run. A run has the same colour on every chart of the page. */
export function OverlayChart({ title, runs, legend, marked, aside, ...chart }: OverlayChartProps) {
  // An active run updates many times a second, and a new `lines` array would rebuild the chart. Memoize it on its
  // contents.
  const described = JSON.stringify(runs.map((run) => ({ ...legend(run), marked })))
  const lines = useMemo(() => JSON.parse(described) as Line[], [described])
  if (chart.data[0].length === 0) return null
  return (
    <Section title={title} aside={aside}>
      <div className="card">
        <LineChart summary={`${title} of ${plural(runs.length, 'run')}`} lines={lines} {...chart} />
      </div>
    </Section>
  )
}
