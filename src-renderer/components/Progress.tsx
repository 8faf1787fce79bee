import { type Failure, isBadInput } from '@contract/errors'
import type { Progress } from '@contract/progress'
import { X } from 'lucide-react'
import { type ReactNode, useEffect, useEffectEvent, useState } from 'react'
import { useStore } from '../api/store'
import type { Task } from '../api/task'
import { Button, IconButton } from './Button'
import { formatBytes, formatCount, formatDuration } from './format'
import { FailureNotice } from './Notice'

/** A progress bar. It is indeterminate when `fraction` is null, meaning that the total is unknown. */
export function Bar({ label, fraction }: { label: string; fraction: number | null }) {
  const percent = fraction === null ? undefined : Math.round(1000 * Math.min(1, fraction)) / 10
  return (
    <div className="bar" role="progressbar" aria-label={label} aria-valuenow={percent}>
      <div style={percent === undefined ? undefined : { width: `${percent}%` }} />
    </div>
  )
}

/**
 * Estimates the time left from the rate over the last 30 seconds, so that the bytes that a resumed download already had
 * do not inflate the rate.
 */
function useSecondsLeft(progress: Progress | null): number | null {
  const [estimate, setEstimate] = useState<{ label: string; seconds: number } | null>(null)
  const latest = useEffectEvent(() => progress)
  useEffect(() => {
    let samples: { label: string; done: number; time: number }[] = []
    const timer = setInterval(() => {
      const { label = '', done = 0, total = null } = latest() ?? {}
      const time = performance.now() / 1000
      samples = [...samples.filter((sample) => sample.label === label).slice(-30), { label, done, time }]
      const rate = (done - samples[0]!.done) / (time - samples[0]!.time)
      setEstimate(total && rate > 0 ? { label, seconds: (total - done) / rate } : null)
    }, 1000)
    return () => clearInterval(timer)
  }, [])
  return estimate && estimate.label === progress?.label ? estimate.seconds : null
}

function formatAmount({ done, total, unit }: Progress): string {
  if (unit === 'bytes') return total ? `${formatBytes(done)} of ${formatBytes(total)}` : done ? formatBytes(done) : ''
  if (unit === 'tensors') return total ? `${Math.floor((100 * done) / total)}%` : ''
  // Omit the unit, because these "rows" may be tasks or episodes and the label already says which.
  if (unit === 'rows' && total) return `${formatCount(done)} of ${formatCount(total)}`
  return total ? `${formatCount(done)} of ${formatCount(total)} ${unit}` : done ? `${formatCount(done)} ${unit}` : ''
}

/** A progress bar with the amount done and the time left. `waiting` is the label until the work reports one. */
export function ProgressView({ progress, waiting }: { progress: Progress | null; waiting: string }) {
  const secondsLeft = useSecondsLeft(progress)
  const label = progress?.label ?? waiting
  const facts = [progress && formatAmount(progress), secondsLeft && `about ${formatDuration(secondsLeft)} left`]
  return (
    <div className="stack tight grow">
      <div className="row spread">
        <span className="strong clip">{label}</span>
        <span className="muted figures fixed">{facts.filter(Boolean).join(' · ')}</span>
      </div>
      <Bar label={label} fraction={progress?.total ? progress.done / progress.total : null} />
    </div>
  )
}

interface TaskViewProps<Result> {
  task: Task<Result>
  waiting: string
  /** Further buttons to offer beside a failure. */
  remedies?: (failure: Failure) => ReactNode
}

/** Shows a task's progress with a Cancel button, or its failure. Renders nothing while the task is idle or done. */
export function TaskView<Result>({ task, waiting, remedies }: TaskViewProps<Result>) {
  const state = useStore(task)
  if (state.status === 'failed') {
    return (
      <FailureNotice failure={state.failure} onRetry={isBadInput(state.failure) ? undefined : state.retry}>
        {remedies?.(state.failure)}
        <IconButton label="Dismiss" icon={X} onClick={task.reset} />
      </FailureNotice>
    )
  }
  if (state.status !== 'working') return null
  return (
    <div className="card row loose">
      <ProgressView progress={state.progress} waiting={waiting} />
      <Button onClick={task.reset}>Cancel</Button>
    </div>
  )
}
