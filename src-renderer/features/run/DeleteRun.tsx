import { parseRunName, type Run } from '@contract/run'
import { useQuery } from '@tanstack/react-query'
import { Trash2 } from 'lucide-react'
import { useState } from 'react'
import { call } from '../../api/connection'
import { runsQuery } from '../../api/queries'
import { links, navigate } from '../../api/route'
import { Button, IconButton } from '../../components/Button'
import { Confirm, Dialog } from '../../components/Dialog'
import { Notice } from '../../components/Notice'
import { RunLinks } from '../../components/RunLinks'

export function DeleteButton({ run }: { run: Run }) {
  const [asking, setAsking] = useState(false)
  const runs = useQuery(runsQuery).data ?? []
  const later = runs.filter(({ recipe }) => parseRunName(recipe.from ?? '').id === run.run)
  const dependants = runs.filter(({ roles }) => roles.some((used) => used.run === run.run))
  const close = () => setAsking(false)
  const remove = () => call('runs.remove', { run: run.run }).then(() => navigate(links.runs))
  const warning = later.length > 0 && (
    <>
      <Notice
        tone="warning"
        title={`${later.length === 1 ? 'A later stage' : `${later.length} later stages`} started from this run.`}
        detail="A later stage keeps what it learnt, but it cannot be repeated from the same start once this run is gone."
      />
      <RunLinks runs={later} />
    </>
  )
  return (
    <>
      <IconButton label="Delete this run" icon={Trash2} onClick={() => setAsking(true)} />
      {asking && dependants.length > 0 && (
        <Dialog narrow title="This run is in use" onClose={close} actions={<Button onClick={close}>Keep it</Button>}>
          <p className="muted">Other runs learn from it. To delete it, first export and delete those.</p>
          <RunLinks runs={dependants} />
        </Dialog>
      )}
      {asking && dependants.length === 0 && (
        <Confirm title="Delete this run?" verb="Delete" action={remove} warning={warning} onClose={close}>
          What it learnt and its charts will be gone for good. The model and any exported files stay.
        </Confirm>
      )}
    </>
  )
}
