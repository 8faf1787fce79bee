import './models.css'
import type { PickerKind } from '@contract/hosts'
import type { Model, Offer } from '@contract/model'
import { useQuery } from '@tanstack/react-query'
import { File, Folder } from 'lucide-react'
import { useEffect, useRef, useState } from 'react'
import { choosePath } from '../../api/files'
import { catalogueQuery, externalModelsQuery } from '../../api/queries'
import { useStore } from '../../api/store'
import { Button } from '../../components/Button'
import { Section } from '../../components/Page'
import { TaskView } from '../../components/Progress'
import { adding, addModel } from './adding'
import { Catalogue } from './Catalogue'
import { HubSearch } from './HubSearch'
import { GetInstead, Offers } from './Offers'

/**
 * Shows the progress or failure of adding a model. It scrolls into view, because the button that started the work may
 * be far down the page.
 */
export function AddingView({ onAdded }: { onAdded?: (model: Model) => void }) {
  const { status } = useStore(adding)
  const element = useRef<HTMLDivElement>(null)
  useEffect(() => void element.current?.scrollIntoView({ block: 'nearest' }), [status])
  if (status === 'idle' || status === 'done') return null
  return (
    <div ref={element}>
      <TaskView
        task={adding}
        waiting="Adding the model"
        remedies={({ nearest }) => nearest && <GetInstead model={nearest} onAdded={onAdded} />}
      />
    </div>
  )
}

interface ModelSourcesProps {
  models: Model[]
  /** Whether to offer only models that read pictures. */
  forPictures?: boolean
  onAdded?: (model: Model) => void
}

/** Every way to add a model: from another program, the catalogue, a GGUF file, a folder or a hub repository. */
export function ModelSources({ models, forPictures, onAdded }: ModelSourcesProps) {
  const [repository, setRepository] = useState('')
  const busy = useStore(adding).status === 'working'
  const suits = ({ vision }: Pick<Offer, 'vision'>) => vision || !forPictures
  const offered = useQuery(catalogueQuery).data?.filter(
    (entry) => suits(entry) && !models.some(({ source }) => `${source}/`.startsWith(`${entry.source}/`)),
  )
  const elsewhere = useQuery(externalModelsQuery).data?.filter(suits)
  const browse = async (wanted: PickerKind) => {
    const path = await choosePath(wanted)
    if (path) addModel(path, onAdded)
  }

  return (
    <>
      <Section title="Add a model you already use">
        {!!elsewhere?.length && <Offers isLocal offers={elsewhere} onAdded={onAdded} />}
        <div className="row wrap">
          <Button icon={File} disabled={busy} onClick={() => void browse('model')}>
            GGUF file…
          </Button>
          <Button icon={Folder} disabled={busy} onClick={() => void browse('folder')}>
            Model folder…
          </Button>
          <form
            className="row repository"
            onSubmit={(event) => {
              event.preventDefault()
              addModel(repository.trim(), onAdded)
            }}
          >
            <input
              className="input"
              aria-label="Hugging Face repository"
              placeholder="Hugging Face repository, as owner/name"
              spellCheck={false}
              value={repository}
              onChange={(event) => setRepository(event.target.value)}
            />
            <Button type="submit" disabled={busy || repository.trim() === ''}>
              Add
            </Button>
          </form>
        </div>
      </Section>

      {!!offered?.length && <Catalogue entries={offered} onAdded={onAdded} />}
      <HubSearch onAdded={onAdded} />
    </>
  )
}
