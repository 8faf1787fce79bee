import type { Dataset } from '@contract/dataset'
import { defaultMethodFor, methods } from '@contract/methods'
import { useQuery } from '@tanstack/react-query'
import { FileText } from 'lucide-react'
import { datasetsQuery } from '../../api/queries'
import { links, navigate } from '../../api/route'
import { Button } from '../../components/Button'
import { formatBytes, formatDateTime, plural } from '../../components/format'
import { GetFile } from '../../components/GetFile'
import { Empty, Loaded, PageHeader } from '../../components/Page'
import { draft, updateDraft } from '../wizard/draft'
import { chooseDataset } from '../wizard/import-data'

/** Opens the wizard with this dataset chosen. */
export function TrainButton({ dataset }: { dataset: Dataset }) {
  function train(): void {
    const { agent, dataset: chosen } = draft.get()
    // Only tasks suit an agent, so any other data sets the agent aside.
    if (agent && dataset.id !== chosen && dataset.kind !== 'tasks')
      updateDraft({ agent: null, from: null, settings: {} })
    updateDraft({ step: 'data' })
    chooseDataset(dataset)
    navigate(links.wizard)
  }
  return (
    <Button aria-label={`Train on ${dataset.name}`} onClick={train}>
      Train
    </Button>
  )
}

function Entry({ dataset }: { dataset: Dataset }) {
  const { id, name, path, kind, usable, sheet, bytes, created_at } = dataset
  const facts = [
    plural(usable, methods[defaultMethodFor(kind)].rowName),
    formatBytes(bytes),
    formatDateTime(created_at),
  ]
  return (
    <li className="item">
      <span className="emblem neutral">
        <FileText />
      </span>
      <span className="grow lines">
        <a className="strong clip" href={links.dataset(id)}>
          {name}
        </a>
        <span className="muted">{[...(sheet === undefined ? [] : [`Sheet ${sheet}`]), ...facts].join(' · ')}</span>
      </span>
      <TrainButton dataset={dataset} />
      <GetFile path={path} name={name} />
    </li>
  )
}

export function DatasetsPage() {
  const query = useQuery(datasetsQuery)
  return (
    <div className="page">
      <PageHeader
        title="Datasets"
        lead="The files that you have added, and the rows saved from comparisons and agents."
      />
      <Loaded query={query}>
        {(datasets) =>
          datasets.length > 0 ? (
            <ul className="list" aria-label="Your datasets">
              {datasets.map((dataset) => (
                <Entry key={dataset.id} dataset={dataset} />
              ))}
            </ul>
          ) : (
            <div className="card">
              <Empty icon={FileText} title="No datasets yet" text="Drop a file of examples on the window.">
                <a className="button primary" href={links.wizard}>
                  Choose data
                </a>
              </Empty>
            </div>
          )
        }
      </Loaded>
    </div>
  )
}
