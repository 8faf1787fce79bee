import type { Proposal } from '@contract/bench'
import type { Dataset } from '@contract/dataset'
import { useQuery } from '@tanstack/react-query'
import { useState } from 'react'
import { call } from '../../api/connection'
import { queryClient } from '../../api/queries'
import { useStore } from '../../api/store'
import { Button } from '../../components/Button'
import { formatDuration, plural } from '../../components/format'
import { Notice } from '../../components/Notice'
import { Loaded, Section } from '../../components/Page'
import { inspectionQuery } from '../dataset/reading'
import { adding, addModel } from '../models/adding'
import { draft, updateDraft } from './draft'

const budgetMinutes = { '10 minutes': 10, 'An hour': 60, Overnight: 600 }

function accept({ source, epochs, max_rows }: Proposal): void {
  addModel(source, ({ id }) => {
    const settings = { ...draft.get().settings, epochs: String(epochs), max_rows: String(max_rows ?? '') }
    updateDraft({ model: id, from: null, settings, step: 'settings' })
  })
}

/** Asks how long the user can wait, then benchmarks this computer to propose a model and settings that fit. */
export function TimeBudget({ dataset }: { dataset: Dataset }) {
  const [minutes, setMinutes] = useState<number>()
  const busy = useStore(adding).status === 'working'
  const proposal = useQuery({
    queryKey: ['models', 'proposal', dataset.id, minutes],
    async queryFn({ signal }) {
      const { usable: rows, json_bytes: bytes, task } = await queryClient.fetchQuery(inspectionQuery(dataset))
      return call('system.propose', { rows, bytes, task: task?.kind, minutes: minutes! }, { signal })
    },
    enabled: minutes !== undefined,
  })
  return (
    <Section title="Not sure? Say how long you can wait">
      <div className="row wrap">
        {Object.entries(budgetMinutes).map(([label, each]) => (
          <Button
            key={label}
            variant={each === minutes ? 'primary' : 'plain'}
            aria-pressed={each === minutes}
            onClick={() => setMinutes(each)}
          >
            {label}
          </Button>
        ))}
      </div>
      {minutes !== undefined && (
        <Loaded query={proposal}>
          {(proposed) => (
            <Notice
              tone="success"
              title={`${proposed.name}, ${proposed.max_rows ? `on ${plural(proposed.max_rows, 'row')} of your data` : proposed.epochs === 1 ? 'for one pass' : `for ${proposed.epochs} passes`}`}
              detail={`Roughly ${formatDuration(proposed.seconds)} on this computer${proposed.added ? '' : ', after the download'}.`}
            >
              <Button disabled={busy} onClick={() => accept(proposed)}>
                {proposed.added ? 'Use this' : 'Download and use'}
              </Button>
            </Notice>
          )}
        </Loaded>
      )}
    </Section>
  )
}
