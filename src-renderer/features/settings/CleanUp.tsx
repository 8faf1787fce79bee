import { type Preferences, Reclaimable, reclaimableLabels } from '@contract/preferences'
import { useState } from 'react'
import { call } from '../../api/connection'
import { queryClient } from '../../api/queries'
import { Button } from '../../components/Button'
import { Confirm } from '../../components/Dialog'
import { formatBytes } from '../../components/format'
import { Section } from '../../components/Page'

export function CleanUp({ clutter }: Pick<Preferences, 'clutter'>) {
  const [asked, setAsked] = useState<Reclaimable | null>(null)
  const clean = (kind: Reclaimable) =>
    call('settings.clean', { kinds: [kind] }).then(() => queryClient.invalidateQueries())
  return (
    <Section title="Clean-up">
      <ul className="list">
        {Reclaimable.options.map((kind) => (
          <li key={kind} className="item">
            <div className="lines grow">
              <span className="strong">{reclaimableLabels[kind].name}</span>
              <span className="muted small">{reclaimableLabels[kind].text}</span>
            </div>
            <span className="muted figures fixed">{clutter[kind] > 0 ? formatBytes(clutter[kind]) : 'None'}</span>
            <Button
              aria-label={`Delete ${reclaimableLabels[kind].name.toLowerCase()}`}
              disabled={clutter[kind] === 0}
              onClick={() => setAsked(kind)}
            >
              Delete
            </Button>
          </li>
        ))}
      </ul>
      {asked && (
        <Confirm
          title={`Delete ${reclaimableLabels[asked].name.toLowerCase()}?`}
          verb="Delete"
          action={() => clean(asked)}
          onClose={() => setAsked(null)}
        >
          {reclaimableLabels[asked].text} This cannot be undone.
        </Confirm>
      )}
    </Section>
  )
}
