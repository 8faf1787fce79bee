import type { Dataset } from '@contract/dataset'
import { methodFor } from '@contract/methods'
import { useQuery } from '@tanstack/react-query'
import { Columns3, FileText } from 'lucide-react'
import { Button } from '../../components/Button'
import { formatBytes, plural } from '../../components/format'
import { methodWords } from '../../components/methods'
import { Loaded, Section } from '../../components/Page'
import { Rejections } from '../../components/Rejections'
import { Term } from '../../components/Tip'
import { chooseDataset, columnsQuery, inspectionQuery, intake, mapping } from './intake'
import { RowPreview } from './RowPreview'

export function DataPreview({ dataset, asTasks }: { dataset: Dataset; asTasks: boolean }) {
  const inspection = useQuery(inspectionQuery(dataset))
  const columns = useQuery({ ...columnsQuery(dataset.path), staleTime: Infinity }).data ?? []
  const method = methodWords[asTasks ? 'grpo' : methodFor[dataset.kind]]
  const changeColumns = () => {
    intake.reset()
    mapping.set({ name: dataset.name, path: dataset.path, map: dataset.map, kind: dataset.kind })
  }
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
            <span className="emblem neutral">
              <FileText />
            </span>
            <div className="grow lines">
              <span className="strong clip">{dataset.name}</span>
              <span className="muted">
                {plural(dataset.usable, method.row)} · {formatBytes(dataset.bytes)}
                {dataset.kind !== 'chat' && !asTasks && ` · ${method.name}`}
              </span>
            </div>
          </div>
          {columns.length >= 2 && (
            <Button icon={Columns3} onClick={changeColumns}>
              Columns
            </Button>
          )}
          <Button onClick={() => chooseDataset(null)}>Change file</Button>
        </div>
        {inspection.data && <Rejections count={dataset.rows - dataset.usable} rejected={inspection.data.rejected} />}
      </div>
      <Loaded query={inspection}>
        {({ preview }) => (
          <Section title={asTasks ? 'The first tasks' : 'The first examples'} aside={!asTasks && legend}>
            <ol className="list">
              {preview.map((row, index) => (
                <RowPreview key={index} row={row} />
              ))}
            </ol>
          </Section>
        )}
      </Loaded>
    </>
  )
}
