import './dataset.css'
import type { Dataset } from '@contract/dataset'
import { defaultMethodFor, methods } from '@contract/methods'
import type { Model } from '@contract/model'
import { parseRecipe } from '@contract/recipe-rules'
import { useQuery } from '@tanstack/react-query'
import { ArrowLeft, FileText } from 'lucide-react'
import { useState } from 'react'
import { datasetsQuery, modelsQuery } from '../../api/queries'
import { links } from '../../api/route'
import { useStore } from '../../api/store'
import { formatBytes, plural } from '../../components/format'
import { Notice } from '../../components/Notice'
import { Empty, Loaded, PageHeader } from '../../components/Page'
import { draft } from '../wizard/draft'
import { readSettings } from '../wizard/settings'
import { Findings } from './Findings'
import { readingOf } from './reading'
import { RowBrowser } from './RowBrowser'

const back = (
  <a className="button plain" href={links.wizard}>
    <ArrowLeft />
    Back to the wizard
  </a>
)

/** Reads the dataset with the settings in the wizard's draft, so that it shows what a run would train on. */
function DatasetView({ dataset, models }: { dataset: Dataset; models: Model[] }) {
  const answers = useStore(draft)
  const [chosen, choose] = useState(answers.model)
  const model = (models.find(({ id }) => id === chosen) ?? models[0])?.id
  const method = defaultMethodFor(dataset.kind)
  const decided = { method, model: 'any', data: dataset.path }
  const { recipe, conflict } = readSettings(answers.settings, decided)
  const { max_length, eval_data, eval_fraction, seed, system } = parseRecipe(conflict ? decided : recipe)
  const input = { path: dataset.path, ...readingOf(dataset, answers.clean), system, max_length, model }

  return (
    <>
      <PageHeader
        title={dataset.name}
        lead={`${plural(dataset.rows, 'row')} · ${formatBytes(dataset.bytes)} · ${methods[method].label}`}
      >
        {models.length > 0 && (
          <select
            className="input compact"
            aria-label="Model"
            value={model}
            onChange={({ target }) => choose(target.value)}
          >
            {models.map(({ id, name, quant }) => (
              <option key={id} value={id}>
                {name} ({quant})
              </option>
            ))}
          </select>
        )}
        {back}
      </PageHeader>
      {model ? (
        <Findings key={model} input={{ ...input, model, eval_data, eval_fraction, seed }} />
      ) : (
        <Notice
          tone="info"
          title="Lengths and leaks are counted in a model's tokens."
          detail="Add a model, and they appear here."
        >
          <a className="button plain" href={links.models}>
            Add a model
          </a>
        </Notice>
      )}
      <RowBrowser input={input} />
    </>
  )
}

export function DatasetPage({ id }: { id: string | undefined }) {
  const [datasets, models] = [useQuery(datasetsQuery), useQuery(modelsQuery)]
  const view = (known: Dataset[]) => {
    const dataset = known.find((each) => each.id === id)
    if (dataset) return <Loaded query={models}>{(added) => <DatasetView dataset={dataset} models={added} />}</Loaded>
    return (
      <Empty icon={FileText} title="This dataset is not here" text="Drop its file on the window again.">
        {back}
      </Empty>
    )
  }
  return (
    <div className="page">
      <Loaded query={datasets}>{view}</Loaded>
    </div>
  )
}
