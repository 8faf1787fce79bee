import './models.css'
import type { Wanted } from '@contract/hosts'
import type { Model } from '@contract/model'
import { useQuery } from '@tanstack/react-query'
import { Download, File, Folder } from 'lucide-react'
import { useEffect, useRef, useState } from 'react'
import { choosePath } from '../../api/files'
import { catalogueQuery } from '../../api/queries'
import { useStore } from '../../api/store'
import { Button } from '../../components/Button'
import { formatBytes } from '../../components/format'
import { Section } from '../../components/Page'
import { TaskView } from '../../components/Progress'
import { adding, addModel } from './adding'

/** The model being added, or why it could not be. It comes into view, since its button may be far down the page. */
export function AddingView() {
  const { status } = useStore(adding)
  const element = useRef<HTMLDivElement>(null)
  useEffect(() => void element.current?.scrollIntoView({ block: 'nearest' }), [status])
  if (status === 'idle' || status === 'done') return null
  return (
    <div ref={element}>
      <TaskView task={adding} waiting="Adding the model" />
    </div>
  )
}

/** Every way to add a model: the catalogue, a GGUF file, a folder, or a repository on the hub. */
export function ModelSources({ models, onAdded }: { models: Model[]; onAdded?: (model: Model) => void }) {
  const [repository, setRepository] = useState('')
  const busy = useStore(adding).status === 'working'
  const offered = useQuery(catalogueQuery).data?.filter(
    (entry) => !models.some(({ source }) => source === entry.source),
  )
  const browse = async (wanted: Wanted) => {
    const path = await choosePath(wanted)
    if (path) addModel(path, onAdded)
  }

  return (
    <>
      <Section title="Add a model you already use">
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

      {!!offered?.length && (
        <Section title="Or download one">
          <ul className="list">
            {offered.map(({ source, name, description, licence, download_bytes }) => (
              <li key={source} className="item">
                <span className="grow lines">
                  <span className="strong">{name}</span>
                  <span className="muted small">{description}</span>
                </span>
                <span className="muted small fixed">
                  {licence} · {formatBytes(download_bytes)}
                </span>
                <Button
                  icon={Download}
                  disabled={busy}
                  aria-label={`Download ${name}`}
                  onClick={() => addModel(source, onAdded)}
                >
                  Download
                </Button>
              </li>
            ))}
          </ul>
        </Section>
      )}
    </>
  )
}
