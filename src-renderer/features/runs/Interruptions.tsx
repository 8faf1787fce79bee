import { useQuery } from '@tanstack/react-query'
import { X } from 'lucide-react'
import { useState } from 'react'
import { runsQuery } from '../../api/queries'
import { IconButton } from '../../components/Button'
import { formatCount } from '../../components/format'
import { Notice } from '../../components/Notice'
import { ResumeButton } from './ResumeButton'

/** Runs interrupted longer ago than this get no notice, and appear only in the list of runs. */
const RECENT_MS = 7 * 24 * 3600_000
const opened = Date.now()

/** Offers to resume the latest run whose process died. It appears on the screens where the app can start. */
export function Interruptions() {
  const [dismissed, setDismissed] = useState(false)
  const runs = useQuery(runsQuery).data ?? []
  const run = runs.find(
    ({ status, ended_at }) => status === 'interrupted' && opened - Date.parse(ended_at!) < RECENT_MS,
  )
  if (!run || dismissed) return null
  const saved = run.checkpoints.at(-1)
  const detail = saved
    ? `It can go on from step ${formatCount(saved)}.`
    : 'It had saved nothing yet, so it will start again.'
  return (
    <Notice tone="warning" title={`“${run.name}” was interrupted.`} detail={detail}>
      <ResumeButton run={run} />
      <IconButton label="Dismiss" icon={X} onClick={() => setDismissed(true)} />
    </Notice>
  )
}
