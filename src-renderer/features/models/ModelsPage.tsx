import type { Model } from '@contract/model'
import { useQuery } from '@tanstack/react-query'
import { Box, Trash2 } from 'lucide-react'
import { useState } from 'react'
import { call } from '../../api/connection'
import { modelsQuery } from '../../api/queries'
import { IconButton } from '../../components/Button'
import { Confirm } from '../../components/Dialog'
import { formatBytes } from '../../components/format'
import { Empty, Loaded, PageHeader } from '../../components/Page'
import { AddingView, ModelSources } from './ModelSources'
import { ModelSummary } from './ModelSummary'

function ModelList({ models }: { models: Model[] }) {
  const [removing, setRemoving] = useState<Model | null>(null)
  return (
    <>
      <ul className="list" aria-label="Your models">
        {models.map((model) => (
          <li key={model.id} className="item">
            <span className="emblem neutral">
              <Box />
            </span>
            <ModelSummary model={model} />
            <IconButton label={`Remove ${model.name}`} icon={Trash2} onClick={() => setRemoving(model)} />
          </li>
        ))}
      </ul>
      {removing && (
        <Confirm
          title={`Remove ${removing.name}?`}
          verb="Remove"
          action={() => call('models.remove', { model: removing.id })}
          onClose={() => setRemoving(null)}
        >
          {removing.managed
            ? `Whetstone's copy will be deleted, which frees ${formatBytes(removing.bytes)}.`
            : 'It will leave this list. Your own file stays where it is.'}
        </Confirm>
      )}
    </>
  )
}

export function ModelsPage() {
  const query = useQuery(modelsQuery)
  return (
    <div className="page">
      <PageHeader title="Models" lead="The models that a fine-tune can start from." />
      <AddingView />
      <Loaded query={query}>
        {(models) => (
          <>
            {models.length > 0 ? (
              <ModelList models={models} />
            ) : (
              <div className="card">
                <Empty
                  icon={Box}
                  title="No models yet"
                  text="Add the one that you already run, or download a small one to try."
                />
              </div>
            )}
            <ModelSources models={models} />
          </>
        )}
      </Loaded>
    </div>
  )
}
