import type { Reading } from '@contract/dataset'
import { type Method, methods } from '@contract/methods'
import { parseRecipe } from '@contract/recipe-rules'
import { traitsOf } from '@contract/run-kinds'
import { trialOf } from '@contract/trial'
import { useMutation } from '@tanstack/react-query'
import { RotateCcw, Timer } from 'lucide-react'
import { type ReactNode, useState } from 'react'
import { call } from '../../api/connection'
import { links, navigate } from '../../api/route'
import { useStore } from '../../api/store'
import { Button } from '../../components/Button'
import { Fold } from '../../components/Fold'
import { FailureNotice } from '../../components/Notice'
import { PageHeader } from '../../components/Page'
import { plural } from '../../components/format'
import { JudgeConsent } from '../agent/Consent'
import { TrialEpisodes } from '../agent/TrialEpisodes'
import { QuestionList } from '../dataset/Questions'
import { Cost, useEstimate } from './Cost'
import { ScheduleChart } from './ScheduleChart'
import { SettingRow } from './SettingRow'
import { ShortRun } from './ShortRun'
import { StepFooter } from './StepFooter'
import { draft, repeatChanges, updateDraft, type WizardStep } from './draft'
import { foldOf, folds, readSettings, type Setting, settingsIn, withSuitedDefaults } from './settings'

interface SettingsFormProps {
  method: Method
  /** The recipe fields that earlier steps fixed. The form does not ask for them. */
  decided: Record<string, unknown>
  /** Initial values taken from an earlier run, as text. The user can change them. */
  inherited?: Record<string, string>
  lead: ReactNode
  /** The new run's name. By default a run is named after its data file. */
  name?: string | undefined
  /** The run that is being repeated, under which the changes are kept until the new run starts. */
  repeats?: string
  /** The step that Back returns to. If omitted, the form is outside the wizard and does not change the draft. */
  back?: WizardStep
}

/** The form that edits the settings and starts the run. It is the wizard's last step for every kind of run. */
export function SettingsForm({ method, decided, inherited, lead, name, repeats = '', back }: SettingsFormProps) {
  const repeated = useStore(repeatChanges)
  const [answered, setAnswered] = useState<Reading>({})
  const drafted = useStore(draft).settings
  const typed = back ? drafted : repeated.run === repeats ? repeated.settings : {}
  const setTyped = (settings: Record<string, string>) =>
    back ? updateDraft({ settings }) : repeatChanges.set({ run: repeats, settings })
  const {
    settings: asked,
    recipe,
    errors,
    conflict,
  } = readSettings({ ...inherited, ...typed, method }, { ...decided, ...answered })
  const valid = Object.keys(errors).length === 0 && !conflict
  const training = useMutation({
    mutationFn: (changes?: object) => call('runs.start', { recipe: { ...recipe, ...changes }, name }),
    onSuccess({ run }, changes) {
      navigate(links.run(run))
      // Keep the draft, because the next run is often this one with a single change. Clear `from`, so that continuing a
      // run is always an explicit choice, except after a five-minute trial: the full run that follows must start from
      // the same stage.
      if (changes !== undefined) return
      if (back) updateDraft({ step: 'data', from: null })
      else setTyped({})
    },
  })
  // The form stays on screen for a moment after the run has started, and must not start another.
  const isStarting = training.isPending || training.isSuccess
  const estimate = useEstimate(valid && !isStarting ? recipe : null)
  // A held-out file or a repeated run can raise questions here. The method is settled, so no answer may change it.
  const questions = estimate.questions.map(({ answers, ...question }) => ({
    ...question,
    answers: answers.filter(({ kind }) => !kind || kind === methods[method].data),
  }))
  const settings = withSuitedDefaults(asked, recipe, estimate.defaults)
  const planned = valid ? parseRecipe({ ...estimate.defaults, ...recipe }) : undefined
  const trial = estimate.data && planned && trialOf(planned, estimate.data)

  const changed = settings.filter(
    ({ key, initial }) => (typed[key] ?? inherited?.[key]) && (typed[key] ?? inherited?.[key]) !== initial,
  )
  const type = (key: string, text: string) => setTyped({ ...(back ? draft.get().settings : typed), [key]: text })
  const row = (setting: Setting) => (
    <SettingRow
      key={setting.key}
      setting={setting}
      typed={{ ...inherited, ...typed }[setting.key as string]}
      error={errors[setting.key]}
      metrics={(recipe.metrics as string[] | undefined) ?? []}
      onChange={(text) => type(setting.key, text)}
    />
  )

  return (
    <>
      <PageHeader title="Ready to train" lead={lead} />
      {training.error && <FailureNotice failure={training.error} />}
      <Cost estimate={estimate} method={methods[method].label} />
      <QuestionList questions={questions} onAnswer={(reading) => setAnswered({ ...answered, ...reading })} />
      {estimate.data && planned && (
        <ShortRun recipe={planned} steps={estimate.data.steps} onPasses={(passes) => type('epochs', String(passes))} />
      )}
      {conflict && <FailureNotice failure={conflict} />}
      <JudgeConsent recipe={recipe} />
      {traitsOf({ method }).hasEpisodes && back && <TrialEpisodes recipe={valid ? recipe : null} />}
      <div className="stack snug">
        <div className="list">{settings.filter(({ key }) => !foldOf(key, { ...recipe, method })).map(row)}</div>
        {folds.map((fold) => {
          const inside = settingsIn(fold, settings, { ...recipe, method })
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
                {fold.keys?.includes('schedule') && planned && planned.learning_rate !== 'auto' && (
                  <ScheduleChart schedule={planned} steps={estimate.steps ?? 100} />
                )}
                {inside.map(row)}
              </div>
            </Fold>
          )
        })}
      </div>
      <StepFooter back={back}>
        {changed.some(({ key }) => typed[key]) && (
          <Button variant="quiet" icon={RotateCcw} onClick={() => setTyped({})}>
            {back ? 'Reset to defaults' : 'Undo the changes'}
          </Button>
        )}
        {trial && (
          <Button icon={Timer} disabled={isStarting} onClick={() => training.mutate(trial)}>
            Try for five minutes first
          </Button>
        )}
        <Button
          variant="primary"
          disabled={!valid || questions.length > 0}
          busy={isStarting}
          onClick={() => training.mutate(undefined)}
        >
          Start training
        </Button>
      </StepFooter>
    </>
  )
}
