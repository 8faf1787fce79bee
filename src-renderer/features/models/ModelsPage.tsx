import type { Model } from '@contract/model'
import { useQuery } from '@tanstack/react-query'
import { Box, Trash2 } from 'lucide-react'
import { useState } from 'react'
import { choosePath } from '../../api/files'
import { modelsQuery } from '../../api/queries'
import { Button, IconButton } from '../../components/Button'
import { Empty, Loaded, PageHeader } from '../../components/Page'
import { locateModel, remakeModel } from './adding'
import { AddingView, ModelSources } from './ModelSources'
import { ModelSummary } from './ModelSummary'
import { RemoveModel } from './RemoveModel'

/** The ways to get back a model whose file is gone. */
function Recover({ model }: { model: Model }) {
  const find = () => void choosePath('model').then((path) => path && locateModel(model, path))
  // The source of an uploaded model is a bare file name, and that of a fully tuned one is a run. Neither can be added.
  const canRemake = model.managed && /[/\\]/.test(model.source)
  return (
    <>
      <Button aria-label={`Find the file of ${model.name}`} onClick={find}>
        Find the file…
      </Button>
      {canRemake && (
        <Button aria-label={`Add ${model.name} again`} onClick={() => remakeModel(model)}>
          Add again
        </Button>
      )}
    </>
  )
}

function ModelList({ models }: { models: Model[] }) {
  const [removing, setRemoving] = useState<Model | null>(null)
  return (
    <>
      <ul className="list" aria-label="Your models">
        {models.map((model) => (
          <li key={model.id} className={model.missing ? 'item missing' : 'item'}>
            <span className="emblem neutral">
              <Box />
            </span>
            <ModelSummary model={model} />
            {model.missing && <Recover model={model} />}
            <IconButton label={`Remove ${model.name}`} icon={Trash2} onClick={() => setRemoving(model)} />
          </li>
        ))}
      </ul>
      {removing && <RemoveModel model={removing} onClose={() => setRemoving(null)} />}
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
