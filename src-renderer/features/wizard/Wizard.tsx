import './wizard.css'
import type { Dataset } from '@contract/dataset'
import type { Model } from '@contract/model'
import { useQuery } from '@tanstack/react-query'
import { Check } from 'lucide-react'
import { datasetsQuery, modelsQuery } from '../../api/queries'
import { useStore } from '../../api/store'
import { Loaded } from '../../components/Page'
import { DataStep } from './DataStep'
import { draft, steps, updateDraft, type WizardStep } from './draft'
import { ModelStep } from './ModelStep'
import { SettingsStep } from './SettingsStep'

const labels: Record<WizardStep, string> = { data: 'Examples', model: 'Model', settings: 'Settings' }

function Steps({ datasets, models }: { datasets: Dataset[]; models: Model[] }) {
  const answers = useStore(draft)
  const dataset = datasets.find(({ id }) => id === answers.dataset)
  const model = models.find(({ id }) => id === answers.model)
  const answered = { data: !!dataset, model: !!model, settings: false }
  // The settings need both earlier answers. A model can be chosen first, so that it downloads meanwhile.
  const firstOpen = steps.find((step) => !answered[step])!
  const current = answers.step === 'settings' ? firstOpen : answers.step

  return (
    <>
      <nav aria-label="Steps">
        <ol className="stepper">
          {steps.map((step, index) => (
            <li key={step}>
              <button
                aria-current={step === current ? 'step' : undefined}
                disabled={step === 'settings' && firstOpen !== 'settings'}
                onClick={() => updateDraft({ step })}
              >
                <span className="number" aria-hidden data-done={answered[step]}>
                  {answered[step] && step !== current ? <Check /> : index + 1}
                </span>
                {labels[step]}
              </button>
            </li>
          ))}
        </ol>
      </nav>
      {current === 'data' && <DataStep dataset={dataset} datasets={datasets} />}
      {current === 'model' && <ModelStep model={model} models={models} />}
      {current === 'settings' && <SettingsStep dataset={dataset!} model={model!} />}
    </>
  )
}

export function Wizard() {
  const datasets = useQuery(datasetsQuery)
  const models = useQuery(modelsQuery)
  return (
    <div className="page wizard">
      <Loaded query={datasets}>
        {(known) => <Loaded query={models}>{(added) => <Steps datasets={known} models={added} />}</Loaded>}
      </Loaded>
    </div>
  )
}
