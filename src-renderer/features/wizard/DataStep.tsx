import type { Dataset } from '@contract/dataset'
import { isPromptsOnly } from '@contract/environments'
import { methods } from '@contract/methods'
import type { Run } from '@contract/run'
import { traitsOf } from '@contract/run-kinds'
import { useEffect } from 'react'
import { useStore } from '../../api/store'
import { Button } from '../../components/Button'
import { PageHeader } from '../../components/Page'
import { UnfinishedUpload } from '../../components/UnfinishedUpload'
import { useQuestions } from '../dataset/reading'
import { ReadingTask } from '../dataset/ReadingTask'
import { ColumnChooser } from './ColumnChooser'
import { DataPreview } from './DataPreview'
import { DataSources } from './DataSources'
import { EarlierStage } from './EarlierStage'
import { StepFooter } from './StepFooter'
import { type AgentDraft, draft, updateDraft } from './draft'
import { answerImport, importTask, resumeImport, sourceToMap } from './import-data'
import { chosenMethod } from './settings'

/** What to say when a language model's run is continued. People who do that usually mean to train on preferences. */
function adviceOn(dataset: Dataset | undefined): string | undefined {
  if (!dataset) return 'For preferences, give each row a prompt, a chosen answer and a rejected one.'
  if (dataset.kind !== 'chat') return undefined
  return 'These rows are read as plain examples, so every answer is taught. If they hold a better answer or a rating too, say so under Columns.'
}

export function DataStep({
  agent,
  dataset,
  datasets,
  earlier,
}: {
  agent: AgentDraft | null
  dataset: Dataset | undefined
  datasets: Dataset[]
  earlier: Run | undefined
}) {
  const unmapped = useStore(sourceToMap)
  const working = useStore(importTask).status === 'working'
  const isAsking = useQuestions(dataset).length > 0
  const typed = useStore(draft).settings
  useEffect(resumeImport, [])
  if (unmapped) return <ColumnChooser key={unmapped.path} source={unmapped} />

  return (
    <>
      {isPromptsOnly(agent?.kind) ? (
        <PageHeader
          title={dataset ? 'Check your prompts' : 'Which prompts should it practise on?'}
          lead="Only the prompts are read, so a file of pairs or of conversations will do too."
        />
      ) : agent ? (
        <PageHeader
          title={dataset ? 'Check your tasks' : 'Which tasks should it practise?'}
          lead="Each task is a request, with whatever tells a good attempt from a bad one."
        />
      ) : dataset ? (
        <PageHeader
          title="Check your examples"
          lead={`The model will learn to ${methods[chosenMethod(dataset.kind, undefined, typed.method)].goal}.`}
        />
      ) : (
        <PageHeader
          title="What should the model learn?"
          lead="Give it the answers you want, labelled pictures, better and worse answers, plain text, or fields to forecast."
        />
      )}
      {earlier && (
        <EarlierStage
          run={earlier}
          advice={agent || !traitsOf(earlier.recipe).hasLanguageModel ? undefined : adviceOn(dataset)}
        />
      )}
      <UnfinishedUpload task={importTask} />
      <ReadingTask task={importTask} onAnswer={answerImport} />
      {!working &&
        (dataset ? (
          <DataPreview dataset={dataset} asTasks={!!agent} />
        ) : (
          <DataSources agent={agent} datasets={datasets} />
        ))}
      {dataset && (
        <StepFooter back={agent ? 'environment' : undefined}>
          {isAsking && <span className="muted">Answer the question above first.</span>}
          <Button
            variant="primary"
            disabled={working || isAsking}
            onClick={() => updateDraft({ step: earlier ? 'settings' : 'model' })}
          >
            Continue
          </Button>
        </StepFooter>
      )}
    </>
  )
}
