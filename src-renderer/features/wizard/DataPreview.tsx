import type { Dataset } from '@contract/dataset'
import { methods } from '@contract/methods'
import { keepPreviousData, useQuery } from '@tanstack/react-query'
import { ChartColumn, Columns3, FileText, Images } from 'lucide-react'
import { links } from '../../api/route'
import { useStore } from '../../api/store'
import { Button } from '../../components/Button'
import { Loaded, Section } from '../../components/Page'
import { Term } from '../../components/Tip'
import { formatBytes, plural } from '../../components/format'
import { CleaningOptions } from '../dataset/CleaningOptions'
import { ReadingFindings } from '../dataset/ReadingFindings'
import { inspectionQuery } from '../dataset/reading'
import { RowParts } from './RowPreview'
import { draft } from './draft'
import { changeColumns, chooseDataset, columnsQuery, hasChoices } from './import-data'
import { chosenMethod } from './settings'

export function DataPreview({ dataset, asTasks }: { dataset: Dataset; asTasks: boolean }) {
  const { clean, settings } = useStore(draft)
  const inspection = useQuery({ ...inspectionQuery(dataset, clean), placeholderData: keepPreviousData })
  const columns = useQuery({ ...columnsQuery(dataset), staleTime: Infinity }).data
  const { usable } = inspection.data ?? dataset
  const pictures = inspection.data?.pictures
  const method = methods[chosenMethod(asTasks ? 'tasks' : dataset.kind, undefined, settings.method)]
  const legend = (
    <span className="muted small">
      <Term means="Training makes the highlighted text likelier. Prompts are only context.">
        The highlighted text is what it learns
      </Term>
    </span>
  )

  return (
    <>
      <div className="stack snug">
        <div className="card row wrap">
          <div className="row loose grow">
            <span className="emblem neutral">{pictures ? <Images /> : <FileText />}</span>
            <div className="grow lines">
              <span className="strong clip">{dataset.name}</span>
              <span className="muted">
                {plural(usable, method.rowName)} · {pictures ? `${plural(pictures, 'picture')} · ` : ''}
                {formatBytes(dataset.bytes)}
                {dataset.kind !== 'chat' && !asTasks && ` · ${method.label}`}
              </span>
            </div>
          </div>
          {columns && hasChoices(columns) && (
            <Button icon={Columns3} onClick={() => changeColumns(dataset)}>
              Columns
            </Button>
          )}
          <a className="button plain" href={links.dataset(dataset.id)}>
            <ChartColumn />
            Explore
          </a>
          <Button onClick={() => chooseDataset(null)}>Change file</Button>
        </div>
        <ReadingFindings dataset={dataset} clean={clean} asTasks={asTasks} />
        <CleaningOptions inspection={inspection.isPlaceholderData ? undefined : inspection.data} />
      </div>
      <Loaded query={inspection}>
        {({ preview }) => (
          <Section title={asTasks ? 'The first tasks' : 'The first examples'} aside={!asTasks && legend}>
            <ol className="list">
              {preview.map((row, index) => (
                <li key={index} className="example">
                  <RowParts row={row} />
                </li>
              ))}
            </ol>
          </Section>
        )}
      </Loaded>
    </>
  )
}
