import { isActive, type RunDetail } from '@contract/run'
import { PairScores } from '@contract/task-metrics'
import { ChartLine } from 'lucide-react'
import { formatCount, formatDuration, formatMegabytes } from '../../components/format'
import { glossary } from '../../components/glossary'
import { Notice } from '../../components/Notice'
import { Empty, Figure } from '../../components/Page'
import { Bar, ProgressView } from '../../components/Progress'
import { viewOf } from '../../components/run-kinds'
import { Term } from '../../components/Tip'
import { Scores } from '../results/Scores'
import { fractionDone } from '../runs/Status'
import { Charts } from './Charts'
import { recentSpeed } from './measures'
import { Outcome } from './Outcome'
import { Samples } from './Samples'

function Activity({ run }: { run: RunDetail }) {
  if (run.status === 'queued') {
    return <Notice tone="info" title="Waiting for its turn" detail="It starts by itself when the run before it ends." />
  }
  const fraction = fractionDone(run)
  if (run.progress || run.stop_requested || fraction === null) {
    const waiting = run.stop_requested ? 'Saving what it has learnt' : 'Getting ready'
    return (
      <div className="card">
        <ProgressView progress={run.progress} waiting={waiting} />
      </div>
    )
  }
  return (
    <div className="card stack tight">
      <div className="row spread">
        <span className="strong">Learning from {viewOf(run.recipe).learnsFrom}</span>
        <span className="muted figures">{Math.floor(100 * fraction)}%</span>
      </div>
      <Bar label="Training" fraction={fraction} />
    </div>
  )
}

function Figures({ run }: { run: RunDetail }) {
  const active = isActive(run.status)
  const recent = recentSpeed(run.metrics, run.total_steps)
  const unit = viewOf(run.recipe).speedUnit
  const speed = active ? recent?.tokensPerSecond : run.tokens / run.seconds
  return (
    <dl className="figure-row">
      <Figure
        label={<Term means={glossary.step}>Steps</Term>}
        value={formatCount(run.steps)}
        note={run.total_steps !== null && `of ${formatCount(run.total_steps)}`}
      />
      {active ? (
        <Figure
          label="Time left"
          value={recent ? formatDuration(recent.secondsLeft) : '–'}
          note={recent && `${formatDuration(run.seconds)} so far`}
        />
      ) : (
        <Figure label="Time" value={run.steps ? formatDuration(run.seconds) : '–'} note="spent training" />
      )}
      <Figure
        label="Speed"
        value={speed ? formatCount(speed) : '–'}
        note={<Term means={glossary[unit]}>{unit}s a second</Term>}
      />
      <Figure label="Memory" value={run.peak_mb ? formatMegabytes(run.peak_mb) : '–'} note="at its peak" />
    </dl>
  )
}

export function Training({ run }: { run: RunDetail }) {
  const active = isActive(run.status)
  const measured = run.metrics.length + run.evaluations.length > 0
  const ofPairs = PairScores.safeParse(run.after).data
  return (
    <div className="stack snug">
      {active ? <Activity run={run} /> : <Outcome run={run} />}
      {run.warnings.map((warning) => (
        <Notice key={warning} tone="warning" title={warning} />
      ))}
      {ofPairs && (
        <Scores results={{ headline: 'accuracy', before: null, after: ofPairs, baselines: ofPairs.baselines }} />
      )}
      {(active || measured) && <Figures run={run} />}
      {measured && <Charts run={run} />}
      {active && !measured && (
        <div className="card">
          <Empty
            icon={ChartLine}
            title="The chart starts with the first step"
            text={`It shows ${viewOf(run.recipe).chartShows} as the model learns.`}
          />
        </div>
      )}
      {run.samples.length > 0 && <Samples samples={run.samples} />}
    </div>
  )
}
