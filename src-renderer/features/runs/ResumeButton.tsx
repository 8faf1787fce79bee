import type { Run } from '@contract/run'
import { Play } from 'lucide-react'
import { call } from '../../api/connection'
import { links, navigate } from '../../api/route'
import { memoizeByKey, useStore } from '../../api/store'
import { Task } from '../../api/task'
import { Button } from '../../components/Button'

/**
 * Each run's resume task. It is shared, so the run's page shows its progress or failure whichever button started it.
 */
export const resumeOf = memoizeByKey(() => new Task<Run>())

export function ResumeButton({ run, variant = 'plain' }: { run: Run; variant?: 'primary' | 'plain' }) {
  const task = resumeOf(run.run)
  const busy = useStore(task).status === 'working'
  const resume = () => {
    task.start((options) => call('runs.resume', { run: run.run }, options))
    navigate(links.run(run.run))
  }
  return (
    <Button variant={variant} icon={Play} busy={busy} onClick={resume}>
      Resume
    </Button>
  )
}
