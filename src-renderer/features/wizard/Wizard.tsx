import './wizard.css'
import type { Dataset } from '@contract/dataset'
import type { Model } from '@contract/model'
import type { Run } from '@contract/run'
import { useQuery } from '@tanstack/react-query'
import { Check, RotateCcw } from 'lucide-react'
import { datasetsQuery, modelsQuery, runsQuery } from '../../api/queries'
import { useStore } from '../../api/store'
import { Button } from '../../components/Button'
import { Loaded } from '../../components/Page'
import { EnvironmentStep } from '../agent/EnvironmentStep'
import { ShelvedAgent } from '../agent/ShelvedAgent'
import { isReady } from '../agent/agent-draft'
import { useHasPictures, useQuestions } from '../dataset/reading'
import { GridSettings } from '../forecast/GridSettings'
import { GridStep } from '../forecast/GridStep'
import { Interruptions } from '../runs/Interruptions'
import { DataStep } from './DataStep'
import { EarlierStage } from './EarlierStage'
import { ModelStep } from './ModelStep'
import { SettingsStep } from './SettingsStep'
import { draft, steps, updateDraft, type WizardStep } from './draft'
import { sourceToMap, startOver } from './import-data'

const labels: Record<WizardStep, string> = {
  environment: 'Environment',
  data: 'Examples',
  model: 'Model',
  settings: 'Settings',
}

function Steps({ datasets, models, runs }: { datasets: Dataset[]; models: Model[]; runs: Run[] }) {
  const answers = useStore(draft)
  const dataset = datasets.find(({ id }) => id === answers.dataset)
  const model = models.find(({ id }) => id === answers.model)
  const earlier = runs.find(({ run }) => run === answers.from)
  const start = answers.from === null ? model : earlier
  const { agent, grid } = answers
  const isMapping = useStore(sourceToMap) !== null
  const isAsking = useQuestions(dataset).length > 0
  const forPictures = useHasPictures(dataset) && !grid
  const toolsMayShowPictures = !!agent && !!models.find(({ id }) => id === (earlier?.model_id ?? model?.id))?.mmproj
  const shown = steps.filter((step) => (step === 'environment' ? agent : step !== 'model' || !grid))
  const answered = {
    environment: !agent || isReady(agent),
    data: !!grid || (!!dataset && !isAsking),
    model: !!(grid ?? start) && !(forPictures && start === model && !model?.mmproj),
    settings: false,
  }
  // Only the settings step requires the earlier ones to be complete. A model can be chosen before the data, so that it
  // downloads in the meantime.
  const firstOpen = steps.find((step) => !answered[step])!
  const current = answers.step === 'settings' || !shown.includes(answers.step) ? firstOpen : answers.step

  return (
    <>
      <nav aria-label="Steps" className="row spread steps">
        <ol className="stepper">
          {shown.map((step, index) => (
            <li key={step}>
              <button
                aria-current={step === current ? 'step' : undefined}
                disabled={step === 'settings' && firstOpen !== 'settings'}
                onClick={() => updateDraft({ step })}
              >
                <span className="number" aria-hidden data-done={answered[step]}>
                  {answered[step] && step !== current ? <Check /> : index + 1}
                </span>
                {step !== 'data' ? labels[step] : agent ? 'Tasks' : grid ? 'Data' : labels.data}
              </button>
            </li>
          ))}
        </ol>
        {(dataset ?? agent ?? grid ?? earlier) && (
          <Button variant="quiet" icon={RotateCcw} onClick={startOver}>
            Start over
          </Button>
        )}
      </nav>
      {answers.from !== null && !earlier && (
        <EarlierStage run={undefined} advice="Choose a model, or continue another run." />
      )}
      {current === 'data' && <ShelvedAgent />}
      {current === 'environment' && <EnvironmentStep agent={agent!} />}
      {current === 'data' &&
        (grid && !isMapping ? (
          <GridStep key={grid.path} source={grid} earlier={earlier} />
        ) : (
          <DataStep agent={agent} dataset={dataset} datasets={datasets} earlier={earlier} />
        ))}
      {current === 'model' && (
        <ModelStep {...{ model, models, earlier, forPictures }} dataset={agent ? undefined : dataset} />
      )}
      {current === 'settings' &&
        (grid ? (
          <GridSettings source={grid} earlier={earlier} />
        ) : (
          <SettingsStep
            agent={agent}
            dataset={dataset!}
            start={start!}
            meetsPictures={forPictures || toolsMayShowPictures}
          />
        ))}
    </>
  )
}

export function Wizard() {
  const datasets = useQuery(datasetsQuery)
  const models = useQuery(modelsQuery)
  const runs = useQuery(runsQuery)
  return (
    <div className="page wizard">
      <Interruptions />
      <Loaded query={datasets}>
        {(known) => (
          <Loaded query={models}>
            {(added) => <Loaded query={runs}>{(past) => <Steps datasets={known} models={added} runs={past} />}</Loaded>}
          </Loaded>
        )}
      </Loaded>
    </div>
  )
}
