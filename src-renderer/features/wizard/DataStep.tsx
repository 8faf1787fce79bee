import type { Dataset } from '@contract/dataset'
import { useStore } from '../../api/store'
import { Button } from '../../components/Button'
import { PageHeader } from '../../components/Page'
import { TaskView } from '../../components/Progress'
import { ColumnChooser } from './ColumnChooser'
import { DataPreview } from './DataPreview'
import { DataSources } from './DataSources'
import { updateDraft } from './draft'
import { intake, mapping } from './intake'
import { StepFooter } from './StepFooter'

export function DataStep({ dataset, datasets }: { dataset: Dataset | undefined; datasets: Dataset[] }) {
  const unmapped = useStore(mapping)
  const working = useStore(intake).status === 'working'
  if (unmapped) return <ColumnChooser key={unmapped.path} source={unmapped} />

  return (
    <>
      {dataset ? (
        <PageHeader title="Check your examples" lead="The model will learn to give these answers to these prompts." />
      ) : (
        <PageHeader title="What should the model learn?" lead="Give it examples of prompts and the answers you want." />
      )}
      <TaskView task={intake} waiting="Reading the file" />
      {!working && (dataset ? <DataPreview dataset={dataset} /> : <DataSources datasets={datasets} />)}
      {dataset && (
        <StepFooter>
          <Button variant="primary" disabled={working} onClick={() => updateDraft({ step: 'model' })}>
            Continue
          </Button>
        </StepFooter>
      )}
    </>
  )
}
