import type { Dataset } from '@contract/dataset'
import { isPromptsOnly } from '@contract/environments'
import { hasTunedDefaults } from '@contract/methods'
import type { Model } from '@contract/model'
import { type Run, RunName } from '@contract/run'
import { useStore } from '../../api/store'
import { environmentFields, useHeldOutFile } from '../agent/agent-draft'
import { readingOf } from '../dataset/reading'
import { useRunsFor } from './RoleOptions'
import { SettingsForm } from './SettingsForm'
import { type AgentDraft, draft } from './draft'
import { chosenMethod, methodsFor, WITHOUT_PICTURES } from './settings'

/**
 * The recipe fields that say which model or run to start from. Continuing a LoRA run keeps its adapter's shape. After
 * full fine-tuning, the next stage may use either LoRA or full fine-tuning.
 */
function startingFrom(start: Model | Run): Record<string, unknown> {
  if (!('run' in start)) return { model: start.id }
  const { tuning, rank, alpha, targets } = start.recipe
  return {
    from: start.run,
    model: start.model_id,
    adapter: undefined,
    init: 'pretrained',
    ...(tuning === 'lora' && { tuning, rank, alpha, targets }),
  }
}

interface SettingsStepProps {
  agent: AgentDraft | null
  dataset: Dataset
  start: Model | Run
  /** Whether the run can meet a picture, without which their size is not asked for. */
  meetsPictures: boolean
}

export function SettingsStep({ agent, dataset, start, meetsPictures }: SettingsStepProps) {
  const [latestRewardModel] = useRunsFor('reward_model')
  const inherited = {
    ...('run' in start && {
      tuning: start.recipe.tuning,
      system: start.recipe.system ?? '',
      image_size: String(start.recipe.image_size ?? ''),
    }),
    ...(isPromptsOnly(agent?.kind) && latestRewardModel && { reward_model: latestRewardModel.run }),
  }
  const { settings: typed, clean } = useStore(draft)
  const heldOut = useHeldOutFile(agent, dataset)
  const data = agent ? 'tasks' : dataset.kind
  const method = chosenMethod(data, agent?.kind, typed.method)
  const decided = {
    ...(agent && environmentFields(agent)),
    ...(methodsFor(data, agent?.kind).length === 1 && { method }),
    data: dataset.path,
    ...readingOf(dataset, clean),
    ...heldOut,
    ...(!meetsPictures && WITHOUT_PICTURES),
    ...startingFrom(start),
  }
  return (
    <SettingsForm
      {...{ method, decided, inherited }}
      name={RunName.safeParse(dataset.name.replace(/\.\w+(\.gz)?$/, '')).data}
      back="model"
      lead={
        <>
          {'run' in start && 'The run '}
          <span className="named">{start.name}</span> will {'run' in start ? 'go on to learn' : 'learn'} from{' '}
          <span className="named">{dataset.name}</span>.{' '}
          {hasTunedDefaults(method, agent?.kind)
            ? 'The defaults suit most data.'
            : 'The defaults of this method have not been tuned, so try a short run first.'}
        </>
      }
    />
  )
}
