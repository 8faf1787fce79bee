import type { Dataset } from '@contract/dataset'
import type { Model } from '@contract/model'
import type { Run } from '@contract/run'
import { Button } from '../../components/Button'
import { PageHeader, Section } from '../../components/Page'
import { AddingView, ModelSources } from '../models/ModelSources'
import { ModelSummary } from '../models/ModelSummary'
import { EarlierStage } from './EarlierStage'
import { StepFooter } from './StepFooter'
import { TimeBudget } from './TimeBudget'
import { updateDraft } from './draft'

const choose = ({ id }: Model) => updateDraft({ model: id, from: null })

export function ModelStep({
  model,
  models,
  earlier,
  dataset,
}: {
  model: Model | undefined
  models: Model[]
  earlier: Run | undefined
  /** Undefined for an agent, whose training time cannot be estimated from the size of its tasks. */
  dataset: Dataset | undefined
}) {
  return (
    <>
      <PageHeader
        title="Which model should learn it?"
        lead="A small model trains faster, and a large one answers better. Its file is never changed."
      />
      {earlier && <EarlierStage run={earlier} advice={`Its model is ${earlier.model_name}.`} />}
      {!earlier && dataset && <TimeBudget dataset={dataset} />}
      <AddingView onAdded={choose} />
      {!earlier && models.length > 0 && (
        <Section title="Your models">
          <div className="list" role="radiogroup" aria-label="Your models">
            {models.map((each) => (
              <label key={each.id} className="item">
                <input type="radio" name="model" checked={each.id === model?.id} onChange={() => choose(each)} />
                <ModelSummary model={each} />
              </label>
            ))}
          </div>
        </Section>
      )}
      {!earlier && <ModelSources models={models} onAdded={choose} />}
      <StepFooter back="data">
        <Button variant="primary" disabled={!model && !earlier} onClick={() => updateDraft({ step: 'settings' })}>
          Continue
        </Button>
      </StepFooter>
    </>
  )
}
