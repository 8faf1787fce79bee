import './runs.css'
import { isActive, type Run, type RunStatus } from '@contract/run'

const words: Record<RunStatus, string> = {
  queued: 'Waiting',
  preparing: 'Preparing',
  running: 'Training',
  finished: 'Finished',
  stopped: 'Stopped',
  paused: 'Paused',
  failed: 'Failed',
  interrupted: 'Interrupted',
}

/** The fraction of steps completed, or null until the total is known. */
export function fractionDone({ steps, total_steps }: Run): number | null {
  return total_steps ? steps / total_steps : null
}

export function Status({ run }: { run: Run }) {
  const stopping = isActive(run.status) && run.stop_requested
  return <span className={`status ${run.status}`}>{stopping ? 'Saving' : words[run.status]}</span>
}
