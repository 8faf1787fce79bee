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
import { GetFile } from '../../components/GetFile'
import { Notice } from '../../components/Notice'
import { Empty, Loaded, PageHeader } from '../../components/Page'
import { draft } from '../wizard/draft'
import { readSettings } from '../wizard/settings'
import { TrainButton } from './DatasetsPage'
import { Findings } from './Findings'
import { readingOf, useHasPictures } from './reading'
import { ReadingFindings } from './ReadingFindings'
import { RowBrowser } from './RowBrowser'

const back = (
  <a className="button plain" href={links.wizard}>
    <ArrowLeft />
    Back to the wizard
  </a>
)

/** Reads the wizard's own dataset with the settings in its draft, so that it shows what a run would train on. */
function DatasetView({ dataset, added }: { dataset: Dataset; added: Model[] }) {
  const answers = useStore(draft)
  const [chosen, choose] = useState(answers.model)
  const hasPictures = useHasPictures(dataset)
  const models = added.filter(({ mmproj }) => mmproj || !hasPictures)
  const model = (models.find(({ id }) => id === chosen) ?? models[0])?.id
  const method = defaultMethodFor(dataset.kind)
  const decided = { method, model: 'any', data: dataset.path }
  const isDrafted = answers.dataset === dataset.id
  const { settings, clean } = isDrafted ? answers : { settings: {}, clean: [] }
  const { recipe, conflict } = readSettings(settings, decided)
  const { max_length, image_size, eval_data, eval_fraction, seed, system } = parseRecipe(conflict ? decided : recipe)
  const input = { path: dataset.path, ...readingOf(dataset, clean), system, max_length, image_size, model }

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
        {isDrafted ? back : <TrainButton dataset={dataset} />}
        <GetFile path={dataset.path} name={dataset.name} />
      </PageHeader>
      {model ? (
        <Findings key={model} dataset={dataset} input={{ ...input, model, eval_data, eval_fraction, seed }} />
      ) : (
        <div className="stack snug">
          <Notice
            tone="info"
            title="Lengths and leaks are counted in a model's tokens."
            detail={`Add a model${hasPictures ? ' that reads pictures' : ''}, and they appear here.`}
          >
            <a className="button plain" href={links.models}>
              Add a model
            </a>
          </Notice>
          <ReadingFindings dataset={dataset} clean={clean} />
        </div>
      )}
      <RowBrowser input={input} />
    </>
  )
}

export function DatasetPage({ id }: { id: string | undefined }) {
  const [datasets, models] = [useQuery(datasetsQuery), useQuery(modelsQuery)]
  const view = (known: Dataset[]) => {
    const dataset = known.find((each) => each.id === id)
    if (dataset) return <Loaded query={models}>{(added) => <DatasetView dataset={dataset} added={added} />}</Loaded>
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
