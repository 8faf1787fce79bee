import './overlay.css'
import type { RunDetail } from '@contract/run'
import { traitsOf } from '@contract/run-kinds'
import { useQueries, useQuery, type UseQueryResult } from '@tanstack/react-query'
import { ChartSpline } from 'lucide-react'
import { useMemo } from 'react'
import { runQuery, runsQuery } from '../../api/queries'
import { links } from '../../api/route'
import { formatLoss, formatReward, plural } from '../../components/format'
import { Notice } from '../../components/Notice'
import { Empty, Loaded, PageHeader } from '../../components/Page'
import { taskChart } from '../run/chart-table'
import { alignedColumns, type Series, trackedMetric } from '../run/measures'
import { Differences } from './Differences'
import { colours, type Legend, legendOf } from './labels'
import { LeadChart } from './LeadChart'
import { frameAspects, type Group, groupAlike, scoreAspects } from './like-scores'
import { OverlayChart } from './OverlayChart'

function Curves({ group, from, legend }: { group: Group<RunDetail>; from: Series['from']; legend: Legend }) {
  const { runs, suffix } = group
  const measure = traitsOf(runs[0]!.recipe).mainScore
  const data = useMemo(() => alignedColumns(runs.map((run) => [run[from], measure])), [runs, from, measure])
  return (
    <OverlayChart
      title={`${from === 'metrics' ? 'Training' : 'Held-out'} ${measure}${suffix}`}
      {...{ runs, legend, data }}
      marked={from === 'evaluations'}
      lastStep={Math.max(1, ...runs.map(({ steps }) => steps))}
      format={measure === 'loss' ? formatLoss : formatReward}
    />
  )
}

/** The held-out curves of those runs that measured one of their task's metrics as they trained. */
function TaskCurves({ all, metric, legend }: { all: RunDetail[]; metric: string; legend: Legend }) {
  const runs = useMemo(() => all.filter((run) => trackedMetric(run) === metric), [all, metric])
  const data = useMemo(() => alignedColumns(runs.map((run) => [run.evaluations, { metric }])), [runs, metric])
  const { name, format, formatAxis } = taskChart(metric)
  return (
    <OverlayChart
      title={name}
      {...{ runs, legend, data }}
      marked
      lastStep={Math.max(1, ...runs.map(({ steps }) => steps))}
      format={format}
      formatAxis={formatAxis}
    />
  )
}

const combine = (results: UseQueryResult<RunDetail>[]) => ({
  runs: results.flatMap(({ data }) => data ?? []),
  waiting: results.find(({ data }) => !data),
})

const differInData = ({ runs }: Group<RunDetail>) =>
  new Set(runs.map(({ recipe }) => `${recipe.method} ${recipe.data} ${recipe.eval_data}`)).size > 1

function Overlay({ ids }: { ids: string[] }) {
  const { runs, waiting } = useQueries({ queries: ids.map(runQuery), combine })
  if (waiting) return <Loaded query={waiting}>{() => null}</Loaded>
  const legend = legendOf(runs)
  const labelOf = (run: RunDetail) => legend(run).label
  const groups = groupAlike(runs, scoreAspects, labelOf)
  const forecasters = runs.filter(({ after }) => after?.channels)
  return (
    <>
      {groups.length > 1 && (
        <Notice
          tone="info"
          title="The scores of these runs measure different things, so each kind has its own row and charts."
        />
      )}
      {groups.some(differInData) && (
        <Notice
          tone="info"
          title="These runs differ in their method or their data, so a better score need not mean a better model."
        />
      )}
      <Differences {...{ runs, groups, legend }} />
      {groupAlike(forecasters, frameAspects, labelOf).map((group) => (
        <LeadChart key={group.runs[0]!.run} {...{ group, legend }} />
      ))}
      {[...new Set(runs.flatMap((run) => trackedMetric(run) ?? []))].map((metric) => (
        <TaskCurves key={metric} all={runs} {...{ metric, legend }} />
      ))}
      {(['metrics', 'evaluations'] as const).flatMap((from) =>
        groups.map((group) => <Curves key={`${from} ${group.runs[0]!.run}`} {...{ group, from, legend }} />),
      )}
    </>
  )
}

/** Shows those of the runs `ids` that are among the `known` ones, and says how many are left out. */
function LiveRuns({ ids, known }: { ids: string[]; known: string[] }) {
  const live = ids.filter((id) => known.includes(id))
  const gone = ids.length - live.length
  if (live.length === 0) {
    return (
      <Empty icon={ChartSpline} title="These runs have been deleted" text="Tick others to overlay them.">
        <a className="button" href={links.runs}>
          See your runs
        </a>
      </Empty>
    )
  }
  return (
    <>
      {gone > 0 && (
        <Notice tone="info" title={`${plural(gone, 'run')} of these ${gone > 1 ? 'have' : 'has'} been deleted.`} />
      )}
      {live.length > colours.length && (
        <Notice tone="info" title={`Only the first ${colours.length} runs are shown.`} />
      )}
      <Overlay ids={live.slice(0, colours.length)} />
    </>
  )
}

export function OverlayPage({ ids }: { ids: string[] }) {
  const known = useQuery(runsQuery)
  return (
    <div className="page">
      <PageHeader title="Runs side by side" lead="Their curves together, and the settings in which they differ." />
      <Loaded query={known}>{(runs) => <LiveRuns ids={ids} known={runs.map(({ run }) => run)} />}</Loaded>
    </div>
  )
}
