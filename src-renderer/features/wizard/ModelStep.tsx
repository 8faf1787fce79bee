import type { Dataset } from '@contract/dataset'
import type { Model } from '@contract/model'
import type { Run } from '@contract/run'
import { Button } from '../../components/Button'
import { PageHeader, Section } from '../../components/Page'
import { addModel } from '../models/adding'
import { AddingView, ModelSources } from '../models/ModelSources'
import { ModelSummary } from '../models/ModelSummary'
import { EarlierStage } from './EarlierStage'
import { StepFooter } from './StepFooter'
import { TextOnly } from './TextOnly'
import { TimeBudget } from './TimeBudget'
import { updateDraft } from './draft'

const choose = ({ id }: Model) => updateDraft({ model: id, from: null })

/** A model that was added for text may have a picture encoder where it came from. Adding it again looks for one. */
function chooseAndLook(model: Model): void {
  choose(model)
  addModel(model.id)
}

interface ModelListProps {
  title: string
  models: Model[]
  chosen: Model | undefined
  onChoose: (model: Model) => void
}

function ModelList({ title, models, chosen, onChoose }: ModelListProps) {
  if (models.length === 0) return null
  return (
    <Section title={title}>
      <div className="list" role="radiogroup" aria-label={title}>
        {models.map((each) => (
          <label key={each.id} className="item">
            <input type="radio" name="model" checked={each.id === chosen?.id} onChange={() => onChoose(each)} />
            <ModelSummary model={each} />
          </label>
        ))}
      </div>
    </Section>
  )
}

interface ModelStepProps {
  model: Model | undefined
  models: Model[]
  earlier: Run | undefined
  /** Undefined for an agent, whose training time cannot be estimated from the size of its tasks. */
  dataset: Dataset | undefined
  /** Whether the data has pictures. */
  forPictures: boolean
}

export function ModelStep({ model, models, earlier, dataset, forPictures }: ModelStepProps) {
  const suits = ({ mmproj }: Model) => !forPictures || mmproj !== undefined
  return (
    <>
      <PageHeader
        title="Which model should learn it?"
        lead={
          forPictures
            ? 'Your data has pictures, so it needs a model that reads them. A small one trains faster.'
            : 'A small model trains faster, and a large one answers better. Its file is never changed.'
        }
      />
      {earlier ? (
        <EarlierStage run={earlier} advice={`Its model is ${earlier.model_name}.`} />
      ) : (
        dataset && !forPictures && <TimeBudget dataset={dataset} />
      )}
      <AddingView onAdded={choose} />
      {!earlier && (
        <>
          {model && !suits(model) && <TextOnly key={model.id} model={model} dataset={dataset} />}
          <ModelList title="Your models" models={models.filter(suits)} chosen={model} onChoose={choose} />
          <ModelSources models={models} forPictures={forPictures} onAdded={choose} />
          <ModelList
            title="Your models that read only text"
            models={models.filter((each) => !suits(each))}
            onChoose={chooseAndLook}
            chosen={model}
          />
        </>
      )}
      <StepFooter back="data">
        {!earlier && model && !suits(model) && <span className="muted">{model.name} cannot see your pictures.</span>}
        <Button
          variant="primary"
          disabled={!earlier && !(model && suits(model))}
          onClick={() => updateDraft({ step: 'settings' })}
        >
          Continue
        </Button>
      </StepFooter>
    </>
  )
}
