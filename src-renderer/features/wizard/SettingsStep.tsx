import type { Dataset } from '@contract/dataset'
import type { Model } from '@contract/model'
import { useMutation } from '@tanstack/react-query'
import { RotateCcw } from 'lucide-react'
import { call } from '../../api/connection'
import { links, navigate } from '../../api/route'
import { useStore } from '../../api/store'
import { Button } from '../../components/Button'
import { Fold } from '../../components/Fold'
import { plural } from '../../components/format'
import { FailureNotice } from '../../components/Notice'
import { PageHeader } from '../../components/Page'
import { draft, updateDraft } from './draft'
import { Forecast } from './Forecast'
import { SettingRow } from './SettingRow'
import { readSettings, type Setting, settings } from './settings'
import { StepFooter } from './StepFooter'

export function SettingsStep({ dataset, model }: { dataset: Dataset; model: Model }) {
  const typed = useStore(draft).settings
  const { values, errors } = readSettings(typed)
  const valid = Object.keys(errors).length === 0
  const recipe = { ...values, model: model.id, data: dataset.path, map: dataset.map }
  const start = useMutation({
    mutationFn: () => call('runs.start', { recipe }),
    onSuccess({ run }) {
      navigate(links.run(run))
      // The answers stay, because the next run is often this one with a single change.
      updateDraft({ step: 'data' })
    },
  })

  const changed = settings.filter(({ key, initial }) => typed[key] && typed[key] !== initial)
  const expertChanges = changed.filter(({ expert }) => expert).length
  const row = (setting: Setting) => (
    <SettingRow
      key={setting.key}
      setting={setting}
      typed={typed[setting.key]}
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
            <span className="named">{model.name}</span> will learn from <span className="named">{dataset.name}</span>.
            The defaults suit most data.
          </>
        }
      />
      {start.error && <FailureNotice failure={start.error} />}
      <Forecast recipe={valid && !start.isPending ? recipe : null} examples={dataset.usable} />
      <div className="stack snug">
        <div className="list">{settings.filter(({ expert }) => !expert).map(row)}</div>
        <Fold
          title="Expert settings"
          note={expertChanges ? plural(expertChanges, 'change') : undefined}
          open={settings.some(({ key, expert }) => expert && errors[key])}
        >
          <div className="expert">{settings.filter(({ expert }) => expert).map(row)}</div>
        </Fold>
      </div>
      <StepFooter back="model">
        {changed.length > 0 && (
          <Button variant="quiet" icon={RotateCcw} onClick={() => updateDraft({ settings: {} })}>
            Reset to defaults
          </Button>
        )}
        <Button variant="primary" disabled={!valid} busy={start.isPending} onClick={() => start.mutate()}>
          Start training
        </Button>
      </StepFooter>
    </>
  )
}
