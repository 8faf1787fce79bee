import { methods } from '@contract/methods'
import type { Run } from '@contract/run'
import { useQuery } from '@tanstack/react-query'
import { ChartLine, ChartSpline, Plus } from 'lucide-react'
import { type ComponentProps, useState } from 'react'
import { call } from '../../api/connection'
import { runsQuery } from '../../api/queries'
import { links, navigate } from '../../api/route'
import { Button } from '../../components/Button'
import { formatCount, formatDateTime, formatScore } from '../../components/format'
import { glossary } from '../../components/glossary'
import { Notice } from '../../components/Notice'
import { Empty, Loaded, PageHeader } from '../../components/Page'
import { formatChange, headlineOf, metricTitle } from '../../components/task-score'
import { Term } from '../../components/Tip'
import { colours } from '../overlay/labels'
import { Interruptions } from './Interruptions'
import { Status } from './Status'

/** The change in a run's held-out score: that of its task where it has one, and otherwise its loss or its reward. */
function HeldOutScore({ before, after }: Pick<Run, 'before' | 'after'>) {
  const metric = headlineOf(after)
  if (!after || (!metric && !before)) return '–'
  return (
    <span className="lines">
      {metric ? formatChange({ before, after }, metric) : `${formatScore(before!)} → ${formatScore(after)}`}
      <span className="muted small">{metric ? metricTitle(metric) : after.loss === undefined ? 'Reward' : 'Loss'}</span>
    </span>
  )
}

function Row({ run, tick }: { run: Run; tick: ComponentProps<'input'> }) {
  const { steps, total_steps } = run
  return (
    <tr>
      <td className="pick">
        <input type="checkbox" aria-label={`Choose ${run.name}`} {...tick} />
      </td>
      <td className="name">
        <a className="lines" href={links.run(run.run)}>
          <span className="strong clip">{run.name}</span>
          <span className="muted small clip">
            {methods[run.recipe.method].label} · {run.model_name}
          </span>
        </a>
      </td>
      <td>
        <Status run={run} />
      </td>
      <td className="optional">
        {total_steps === null ? '–' : `${formatCount(steps)} of ${formatCount(total_steps)}`}
      </td>
      <td>
        <HeldOutScore before={run.before} after={run.after} />
      </td>
      <td className="optional muted">{formatDateTime(run.created_at)}</td>
    </tr>
  )
}

export function RunsPage() {
  const query = useQuery(runsQuery)
  const { data: lost } = useQuery({
    queryKey: ['lost runs'],
    queryFn: async () => (await call('runs.list', {})).warning ?? null,
  })
  const [chosen, setChosen] = useState<string[]>([])
  const tickOf = ({ run }: Run) => ({
    checked: chosen.includes(run),
    disabled: !chosen.includes(run) && chosen.length >= colours.length,
    onChange: () => setChosen(chosen.includes(run) ? chosen.filter((other) => other !== run) : [...chosen, run]),
  })
  const start = (
    <a className="button primary" href={links.wizard}>
      <Plus />
      New fine-tune
    </a>
  )
  return (
    <div className="page">
      <PageHeader title="Runs" lead="Every fine-tune, from the app or the command line.">
        {(query.data?.length ?? 0) > 1 && (
          <Button icon={ChartSpline} disabled={chosen.length < 2} onClick={() => navigate(links.overlay(chosen))}>
            {chosen.length < 2 ? 'Tick two to overlay' : `Overlay ${chosen.length} runs`}
          </Button>
        )}
        {!!query.data?.length && start}
      </PageHeader>
      {lost && <Notice tone="warning" title={lost.message} detail={lost.hint} />}
      <Interruptions />
      <Loaded query={query}>
        {(runs) =>
          runs.length === 0 ? (
            !lost && (
              <Empty
                icon={ChartLine}
                title="No runs yet"
                text="Your fine-tunes will be listed here. There is sample data to try, so you need no file of your own."
              >
                {start}
              </Empty>
            )
          ) : (
            <table className="runs figures">
              <thead>
                <tr>
                  <td className="pick" />
                  <th>Run</th>
                  <th>Status</th>
                  <th className="optional">Steps</th>
                  <th>
                    <Term means={glossary.heldOut}>Held-out score</Term>
                  </th>
                  <th className="optional">Started</th>
                </tr>
              </thead>
              <tbody>
                {runs
                  .toSorted((a, b) => b.created_at.localeCompare(a.created_at))
                  .map((run) => (
                    <Row key={run.run} run={run} tick={tickOf(run)} />
                  ))}
              </tbody>
            </table>
          )
        }
      </Loaded>
    </div>
  )
}
