import './run.css'
import { toFailure } from '@contract/errors'
import { disabledBy } from '@contract/recipe-rules'
import { isActive, isResumable, type RunDetail } from '@contract/run'
import { useMutation, useQuery } from '@tanstack/react-query'
import { ChartLine, Columns2, Pause, Square } from 'lucide-react'
import { Tabs } from 'radix-ui'
import { type ComponentType, useEffect } from 'react'
import { call } from '../../api/connection'
import { runQuery } from '../../api/queries'
import { links, navigate } from '../../api/route'
import { Button } from '../../components/Button'
import { formatDateTime } from '../../components/format'
import { FailureNotice } from '../../components/Notice'
import { Empty, Loaded, PageHeader } from '../../components/Page'
import { TaskView } from '../../components/Progress'
import { type RunTab, viewOf, writesReplies } from '../../components/run-kinds'
import { Tip } from '../../components/Tip'
import { JudgeConsent } from '../agent/Consent'
import { Chat } from '../chat/Chat'
import { turnTo } from '../compare/judging'
import { Episodes } from '../episodes/Episodes'
import { ExportButton } from '../export/ExportButton'
import { ForecastTab } from '../forecast/ForecastTab'
import { ResultsTab } from '../results/ResultsTab'
import { ResumeButton, resumeOf } from '../runs/ResumeButton'
import { Status } from '../runs/Status'
import { Checkpoints } from './Checkpoints'
import { DeleteButton } from './DeleteRun'
import { Details } from './Details'
import { Origins } from './Origins'
import { RenameButton } from './Rename'
import { RepeatButton } from './Repeat'
import { ContinueButton, RewardModelLink } from './Stages'
import { Training } from './Training'
import { Use } from './Use'

const tabs: Record<RunTab, { label: string; View: ComponentType<{ run: RunDetail; step: number | undefined }> }> = {
  results: { label: 'Results', View: ResultsTab },
  training: { label: 'Training', View: Training },
  episodes: { label: 'Episodes', View: Episodes },
  chat: { label: 'Chat', View: Chat },
  use: { label: 'Use', View: Use },
  forecast: { label: 'Forecast', View: ForecastTab },
  checkpoints: { label: 'Checkpoints', View: Checkpoints },
  details: { label: 'Details', View: Details },
}

function EndedActions({ run }: { run: RunDetail }) {
  const isFinishedOrStopped = run.status === 'finished' || run.status === 'stopped'
  return (
    <>
      <DeleteButton run={run} />
      {run.checkpoint !== null && writesReplies(run.recipe) && (
        <a
          className="button plain"
          href={links.compare}
          onClick={() => turnTo({ model: run.model_id, runs: [run.run] })}
        >
          <Columns2 />
          Compare
        </a>
      )}
      {isFinishedOrStopped && run.checkpoint !== null && <ContinueButton run={run} />}
      {isResumable(run) && <ResumeButton run={run} variant={isFinishedOrStopped ? 'plain' : 'primary'} />}
      {run.checkpoint !== null && (
        <ExportButton
          run={run.run}
          step={run.checkpoint}
          variant={isFinishedOrStopped || !isResumable(run) ? 'primary' : 'plain'}
        />
      )}
    </>
  )
}

function RunView({ run, tab, step }: { run: RunDetail; tab: string; step: number | undefined }) {
  const end = useMutation({ mutationFn: (how: 'stop' | 'pause') => call(`runs.${how}`, { run: run.run }) })
  const ending = end.isPending || run.stop_requested
  const shown = viewOf(run.recipe)
    .tabs.filter((name) => name !== 'results' || !disabledBy('metrics', run.recipe))
    .map((name) => ({ name, ...tabs[name] }))
  const isShown = (wanted: string) => shown.some(({ name }) => name === wanted)
  const opensOnResults = run.status === 'finished' && run.after?.metrics !== undefined && isShown('results')
  const open = isShown(tab) ? tab : opensOnResults ? 'results' : 'training'
  // Put the tab in the address, since a file that is dropped on the results is predicted and not trained on.
  useEffect(() => {
    if (open === 'results' && tab !== open) location.replace(links.run(run.run, open))
  }, [open, tab, run.run])
  const lead = (
    <span className="row wrap">
      <Status run={run} />
      {run.model_name} · {formatDateTime(run.created_at)}
      <RewardModelLink run={run} />
    </span>
  )
  return (
    <>
      <PageHeader title={run.name} lead={lead}>
        <RenameButton run={run} />
        <RepeatButton run={run} />
        {isActive(run.status) ? (
          <>
            <Tip text="Saves the run and frees the computer, until you resume it.">
              <Button icon={Pause} disabled={ending} onClick={() => end.mutate('pause')}>
                Pause
              </Button>
            </Tip>
            <Tip text="Ends the run, and keeps and scores what it has learnt so far.">
              <Button icon={Square} disabled={ending} onClick={() => end.mutate('stop')}>
                Stop
              </Button>
            </Tip>
          </>
        ) : (
          <EndedActions run={run} />
        )}
      </PageHeader>
      <Origins run={run} />
      {end.error && <FailureNotice failure={end.error} />}
      {isResumable(run) && <JudgeConsent recipe={run.recipe} />}
      <TaskView task={resumeOf(run.run)} waiting="Checking the checkpoint" />
      <Tabs.Root className="stack run-tabs" value={open} onValueChange={(next) => navigate(links.run(run.run, next))}>
        <Tabs.List className="tabs" aria-label="Views of this run">
          {shown.map(({ name, label }) => (
            <Tabs.Trigger key={name} value={name}>
              {label}
            </Tabs.Trigger>
          ))}
        </Tabs.List>
        {shown.map(({ name, View }) => (
          <Tabs.Content key={name} value={name} tabIndex={-1}>
            <View run={run} step={step} />
          </Tabs.Content>
        ))}
      </Tabs.Root>
    </>
  )
}

export function RunPage({ id, tab = '', step }: { id: string; tab: string | undefined; step: string | undefined }) {
  const query = useQuery(runQuery(id))
  if (query.error && toFailure(query.error).code === 'not_found') {
    return (
      <Empty icon={ChartLine} title="This run is not here" text="It may have been deleted.">
        <a className="button plain" href={links.runs}>
          See all runs
        </a>
      </Empty>
    )
  }
  return (
    <div className="page">
      <Loaded query={query}>{(run) => <RunView run={run} tab={tab} step={Number(step) || undefined} />}</Loaded>
    </div>
  )
}
