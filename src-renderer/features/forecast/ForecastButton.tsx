import { type Calls, calls } from '@contract/channels'
import type { Output } from '@contract/protocol'
import type { Run } from '@contract/run'
import { FileOutput } from 'lucide-react'
import { useState } from 'react'
import { call } from '../../api/connection'
import { choosePath, fileName } from '../../api/files'
import { memoizeByKey, Store, useStore } from '../../api/store'
import { Task } from '../../api/task'
import { Button } from '../../components/Button'
import { Dialog } from '../../components/Dialog'
import { Notice } from '../../components/Notice'
import { TaskView } from '../../components/Progress'
import { SavedFileActions } from '../export/SavedFileActions'

/** The answers in the dialog, as they were typed. */
type Form = Record<'data' | 'start' | 'steps', string>

const Steps = calls['forecasts.create'].input.shape.steps

/** The changed answers are kept together with the forecast that they gave, so that the two always agree. */
const stateOf = memoizeByKey(() => ({
  changes: new Store<Partial<Form>>({}),
  task: new Task<Output<Calls['forecasts.create']>>(),
}))

/** Writes a forecast to a NetCDF file, starting from the last frames of the run's data or of newer data. */
export function ForecastButton({ run, target }: { run: Run; target: string }) {
  const { changes, task } = stateOf(target)
  const state = useStore(task)
  const [open, setOpen] = useState(false)
  const form: Form = { data: run.recipe.data, start: '', steps: String(run.recipe.lead_steps), ...useStore(changes) }
  const steps = Steps.safeParse(Number(form.steps)).data
  const change = (changed: Partial<Form>) => {
    changes.set({ ...changes.get(), ...changed })
    task.reset()
  }
  const write = (out?: string) => {
    const input = { target, data: form.data, start: form.start.trim() || undefined, steps: steps! }
    task.start((options) => call('forecasts.create', { ...input, out, overwrite: out !== undefined }, options))
  }
  const browse = async (wanted: 'data' | 'datasets') => {
    const data = await choosePath(wanted)
    if (data !== null) change({ data })
  }

  const actions =
    state.status === 'done' ? (
      <SavedFileActions path={state.result.path} onSaveAs={write} />
    ) : (
      <Button variant="primary" disabled={!steps} busy={state.status === 'working'} onClick={() => write()}>
        Write the forecast
      </Button>
    )
  return (
    <>
      <Button icon={FileOutput} onClick={() => setOpen(true)}>
        Make a forecast
      </Button>
      {open && (
        <Dialog title="Make a forecast" onClose={() => setOpen(false)} actions={actions}>
          <div className="list">
            <div className="item">
              <span className="grow lines">
                <span className="strong">From the last frames of</span>
                <span className="muted clip">{fileName(form.data)}</span>
              </span>
              <Button onClick={() => void browse('data')}>File…</Button>
              <Button onClick={() => void browse('datasets')}>Folder…</Button>
            </div>
            <label className="item">
              <span className="grow strong">Start date</span>
              <input
                className="input compact figures"
                size={16}
                value={form.start}
                placeholder="The last frame"
                onChange={({ target: { value } }) => change({ start: value })}
              />
            </label>
            <label className="item">
              <span className="grow strong">Steps ahead</span>
              <input
                className="input compact figures"
                size={16}
                value={form.steps}
                aria-invalid={!steps}
                onChange={({ target: { value } }) => change({ steps: value })}
              />
            </label>
          </div>
          {!steps && <Notice tone="error" title={`Enter a whole number of steps, from 1 to ${Steps.maxValue}.`} />}
          <TaskView task={task} waiting="Reading the frames" />
          {state.status === 'done' && (
            <>
              {state.result.warnings.map((warning) => (
                <Notice key={warning} tone="warning" title={warning} />
              ))}
              <Notice
                tone="success"
                title={`${fileName(state.result.path)} is ready.`}
                detail={`It is NetCDF, and goes from ${state.result.first} to ${state.result.last}.`}
              />
            </>
          )}
        </Dialog>
      )}
    </>
  )
}
