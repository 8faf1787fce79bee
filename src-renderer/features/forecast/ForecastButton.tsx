import { type Calls, calls } from '@contract/channels'
import type { Output } from '@contract/protocol'
import type { Run } from '@contract/run'
import { FileOutput } from 'lucide-react'
import { useState } from 'react'
import { call } from '../../api/connection'
import { choosePath, fileName } from '../../api/files'
import { memoizeByKey, useStore } from '../../api/store'
import { Task } from '../../api/task'
import { Button } from '../../components/Button'
import { Dialog } from '../../components/Dialog'
import { Notice } from '../../components/Notice'
import { TaskView } from '../../components/Progress'
import { SavedFileActions } from '../export/SavedFileActions'

const forecastOf = memoizeByKey(() => new Task<Output<Calls['forecasts.create']>>())

/** Writes a forecast to a NetCDF file, starting from the last frames of the run's data or of newer data. */
export function ForecastButton({ run, target }: { run: Run; target: string }) {
  const task = forecastOf(target)
  const state = useStore(task)
  const [open, setOpen] = useState(false)
  const [data, setData] = useState(run.recipe.data)
  const [typed, setTyped] = useState(String(run.recipe.lead_steps))
  const steps = calls['forecasts.create'].input.shape.steps.safeParse(Number(typed)).data
  const write = (out?: string) =>
    task.start((options) =>
      call('forecasts.create', { target, data, steps: steps!, out, overwrite: out !== undefined }, options),
    )
  const browse = async (wanted: 'data' | 'datasets') => {
    setData((await choosePath(wanted)) ?? data)
    task.reset()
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
                <span className="muted clip">{fileName(data)}</span>
              </span>
              <Button onClick={() => void browse('data')}>File…</Button>
              <Button onClick={() => void browse('datasets')}>Folder…</Button>
            </div>
            <label className="item">
              <span className="grow strong">Steps ahead</span>
              <input
                className="input compact figures"
                size={6}
                value={typed}
                aria-invalid={!steps}
                onChange={({ target: { value } }) => {
                  setTyped(value)
                  task.reset()
                }}
              />
            </label>
          </div>
          <TaskView task={task} waiting="Reading the frames" />
          {state.status === 'done' && (
            <Notice
              tone="success"
              title={`${fileName(state.result.path)} is ready.`}
              detail={`It is NetCDF, and goes from ${state.result.first} to ${state.result.last}.`}
            />
          )}
        </Dialog>
      )}
    </>
  )
}
