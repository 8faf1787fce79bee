import type { Dataset } from '@contract/dataset'
import { methodFor } from '@contract/methods'
import type { Model } from '@contract/model'
import { parseRecipe } from '@contract/recipe'
import type { Run } from '@contract/run'
import { useMutation } from '@tanstack/react-query'
import { RotateCcw } from 'lucide-react'
import { call } from '../../api/connection'
import { links, navigate } from '../../api/route'
import { useStore } from '../../api/store'
import { Button } from '../../components/Button'
import { Fold } from '../../components/Fold'
import { plural } from '../../components/format'
import { methodWords } from '../../components/methods'
import { FailureNotice } from '../../components/Notice'
import { PageHeader } from '../../components/Page'
import { environmentFields, useHeldOutFile } from '../agent/choice'
import { Trial } from '../agent/Trial'
import { type AgentDraft, draft, updateDraft } from './draft'
import { Forecast, useEstimate } from './Forecast'
import { ScheduleChart } from './ScheduleChart'
import { SettingRow } from './SettingRow'
import { foldOf, folds, readSettings, type Setting } from './settings'
import { StepFooter } from './StepFooter'

/** An adapter goes on as it is. After full tuning, the next stage is free to be either kind. */
function startingFrom(start: Model | Run): Record<string, unknown> {
  if (!('run' in start)) return { model: start.id }
  const { tuning, rank, alpha } = start.recipe
  return {
    from: start.run,
    model: start.model_id,
    init: 'pretrained',
    ...(tuning === 'lora' && { tuning, rank, alpha }),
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
  const inherited = 'run' in start && { tuning: start.recipe.tuning }
  const typed: Record<string, string> = useStore(draft).settings
  const heldOut = useHeldOutFile(agent, dataset)
  const method = agent ? (typed.method === 'agent_dpo' ? 'agent_dpo' : 'grpo') : methodFor[dataset.kind]
  const decided = {
    ...(agent ? environmentFields(agent) : { method }),
    data: dataset.path,
    map: dataset.map,
    ...heldOut,
    ...startingFrom(start),
  }
  const { settings, recipe, errors, disagreement } = readSettings({ ...inherited, ...typed, method }, decided)
  const valid = Object.keys(errors).length === 0 && !disagreement
  const training = useMutation({
    mutationFn: () => call('runs.start', { recipe }),
    onSuccess({ run }) {
      navigate(links.run(run))
      // The answers stay, because the next run is often this one with a single change. A stage is asked for anew.
      updateDraft({ step: 'data', from: null })
    },
  })
  const estimate = useEstimate(valid && !training.isPending ? recipe : null)

  const changed = settings.filter(({ key, initial }) => typed[key] && typed[key] !== initial)
  const row = (setting: Setting) => (
    <SettingRow
      key={setting.key}
      setting={setting}
      typed={{ ...inherited, ...typed }[setting.key as string]}
      error={errors[setting.key]}
      onChange={(text) => updateDraft({ settings: { ...draft.get().settings, [setting.key]: text } })}
    />
  )

  return (
    <>
      <PageHeader
        title="Ready to train"
        lead={
          <>
            {'run' in start && 'The run '}
            <span className="named">{start.name}</span> will {'run' in start ? 'go on to learn' : 'learn'} from{' '}
            <span className="named">{dataset.name}</span>. The defaults suit most data.
          </>
        }
      />
      {training.error && <FailureNotice failure={training.error} />}
      <Forecast estimate={estimate} method={methodWords[method].name} />
      {disagreement && <FailureNotice failure={disagreement} />}
      {agent && <Trial recipe={valid ? recipe : null} />}
      <div className="stack snug">
        <div className="list">{settings.filter(({ key }) => !foldOf(key)).map(row)}</div>
        {folds.map((fold) => {
          const inside = settings.filter(({ key }) => foldOf(key) === fold)
          const changes = changed.filter((setting) => inside.includes(setting)).length
          if (inside.length === 0) return null
          return (
            <Fold
              key={fold.title}
              title={fold.title}
              note={changes ? plural(changes, 'change') : undefined}
              open={inside.some(({ key }) => errors[key])}
            >
              <div className="expert">
                {fold.keys?.includes('schedule') && valid && (
                  <ScheduleChart schedule={parseRecipe(recipe)} steps={estimate.steps ?? 100} />
                )}
                {inside.map(row)}
              </div>
            </Fold>
          )
        })}
      </div>
      <StepFooter back="model">
        {changed.length > 0 && (
          <Button variant="quiet" icon={RotateCcw} onClick={() => updateDraft({ settings: {} })}>
            Reset to defaults
          </Button>
        )}
        <Button variant="primary" disabled={!valid} busy={training.isPending} onClick={() => training.mutate()}>
          Start training
        </Button>
      </StepFooter>
    </>
  )
}
