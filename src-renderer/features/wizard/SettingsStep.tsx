import type { Dataset } from '@contract/dataset'
import { defaultMethodFor, methodsOfKind } from '@contract/methods'
import type { Model } from '@contract/model'
import { type Run, RunName } from '@contract/run'
import { useStore } from '../../api/store'
import { environmentFields, useHeldOutFile } from '../agent/choice'
import { readingOf } from '../dataset/reading'
import { type AgentDraft, draft } from './draft'
import { SettingsForm } from './SettingsForm'

/** An adapter goes on as it is. After full tuning, the next stage is free to be either kind. */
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

export function SettingsStep({
  agent,
  dataset,
  start,
}: {
  agent: AgentDraft | null
  dataset: Dataset
  start: Model | Run
}) {
  const inherited = 'run' in start ? { tuning: start.recipe.tuning, system: start.recipe.system ?? '' } : undefined
  const { settings: typed, clean } = useStore(draft)
  const heldOut = useHeldOutFile(agent, dataset)
  const chosen = agent && methodsOfKind('rl').find((name) => name === typed.method)
  const method = chosen ?? defaultMethodFor(agent ? 'tasks' : dataset.kind)
  const decided = {
    ...(agent ? environmentFields(agent) : { method }),
    data: dataset.path,
    ...readingOf(dataset, clean),
    ...heldOut,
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
          <span className="named">{dataset.name}</span>. The defaults suit most data.
        </>
      }
    />
  )
}
