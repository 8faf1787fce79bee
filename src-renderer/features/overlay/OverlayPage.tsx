import './overlay.css'
import type { RunDetail } from '@contract/run'
import { traitsOf } from '@contract/run-kinds'
import { useQueries, type UseQueryResult } from '@tanstack/react-query'
import { useMemo } from 'react'
import { runQuery } from '../../api/queries'
import { formatLoss, formatReward } from '../../components/format'
import { type Line, LineChart } from '../../components/LineChart'
import { Notice } from '../../components/Notice'
import { Loaded, PageHeader, Section } from '../../components/Page'
import { alignedColumns, type Series } from '../run/measures'
import { Differences } from './Differences'
import { colours, labelsOf } from './labels'

function Overlay({ runs, from, measure }: { runs: RunDetail[]; from: Series['from']; measure: 'loss' | 'reward' }) {
  // An active run updates many times a second, and a new `lines` array would rebuild the chart. Memoize it on the
  // labels' contents.
  const names = JSON.stringify(labelsOf(runs))
  const lines = useMemo(
    () =>
      (JSON.parse(names) as string[]).map((label, index): Line => ({
        label,
        colour: colours[index]!,
        marked: from === 'evaluations',
      })),
    [names, from],
  )
  const data = useMemo(() => alignedColumns(runs.map((run) => [run[from], measure])), [runs, from, measure])
  const title = `${from === 'metrics' ? 'Training' : 'Held-out'} ${measure}`
  if (data[0].length === 0) return null
  return (
    <Section title={title}>
      <div className="card">
        <LineChart
          summary={`${title} of ${runs.length} runs`}
          {...{ lines, data }}
          lastStep={Math.max(1, ...runs.map(({ steps }) => steps))}
          format={measure === 'loss' ? formatLoss : formatReward}
        />
      </div>
    </Section>
  )
}

const combine = (results: UseQueryResult<RunDetail>[]) => ({
  runs: results.flatMap(({ data }) => data ?? []),
  waiting: results.find(({ data }) => !data),
})

export function OverlayPage({ ids }: { ids: string[] }) {
  const { runs, waiting } = useQueries({ queries: ids.slice(0, colours.length).map(runQuery), combine })
  const measure = runs.every(({ recipe }) => traitsOf(recipe).mainScore === 'reward') ? 'reward' : 'loss'
  const areAlike = new Set(runs.map(({ recipe }) => `${recipe.method} ${recipe.data} ${recipe.eval_data}`)).size <= 1
  return (
    <div className="page">
      <PageHeader title="Runs side by side" lead="Their curves on one chart, and the settings in which they differ." />
      {waiting ? (
        <Loaded query={waiting}>{() => null}</Loaded>
      ) : (
        <>
          {!areAlike && (
            <Notice
              tone="info"
              title="These runs differ in their method or their data, so a better score need not mean a better model."
            />
          )}
          <Differences runs={runs} />
          <Overlay {...{ runs, measure }} from="metrics" />
          <Overlay {...{ runs, measure }} from="evaluations" />
        </>
      )}
    </div>
  )
}
