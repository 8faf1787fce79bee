import type { Run } from '@contract/run'
import { Play } from 'lucide-react'
import { call } from '../../api/connection'
import { links, navigate } from '../../api/route'
import { keyed, useStore } from '../../api/store'
import { Task } from '../../api/task'
import { Button } from '../../components/Button'

/** The run's own page shows its progress or its failure, wherever the click was. */
export const resumeOf = keyed(() => new Task<Run>())

export function ResumeButton({ run, variant = 'plain' }: { run: Run; variant?: 'primary' | 'plain' }) {
  const task = resumeOf(run.run)
  const busy = useStore(task).status === 'working'
  const resume = () => {
    task.start((work) => call('runs.resume', { run: run.run }, work))
    navigate(links.run(run.run))
  }
  return (
    <Button variant={variant} icon={Play} busy={busy} onClick={resume}>
      Resume
    </Button>
  )
}
