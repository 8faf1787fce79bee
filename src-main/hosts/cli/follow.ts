import { isActive, type Run, type Step } from '../../contract/run'
import type { Output } from './output'
import type { Session } from './session'
import { describeData, describeRejections, describeSteps } from './summaries'
import { loss } from './text'

function showStatus(output: Output, run: Run, latest: Step | undefined): void {
  const stage = (label: string) => output.status({ label, share: null, detail: '', secondsLeft: null })
  if (run.progress) return output.progress(run.progress)
  if (run.status === 'queued') return stage('Waiting for its turn (see `whetstone runs list`)')
  if (run.status === 'preparing') return stage('Loading the model')
  const total = run.total_steps
  output.status({
    label: 'Training',
    share: total && run.steps / total,
    detail: `step ${describeSteps(run)}${latest ? `, loss ${loss(latest.loss)}` : ''}`,
    secondsLeft: total && run.steps > 0 && run.steps < total ? (run.seconds / run.steps) * (total - run.steps) : null,
  })
}

/** Prints what happens to a run that has just been queued, and returns it when it has ended. Ctrl-C stops it. */
export function follow(session: Session, queued: Run): Promise<Run> {
  const { app, output } = session
  const id = queued.run
  output.event('start', { run: id })
  output.tell(`Started ${id} on ${queued.model_name}${queued.data ? `: ${describeData(queued.data)}` : ''}.`)
  if (queued.data) describeRejections(queued.data.rejected, queued.data.dropped).forEach((line) => output.tell(line))

  let checkpoint: number | null = null
  let warned = 0
  let latest: Step | undefined
  return new Promise<Run>((resolve, reject) => {
    const show = (run: Run) => {
      for (const message of run.warnings.slice(warned)) {
        output.event('warning', { message })
        output.tell(`Warning: ${message}`)
      }
      warned = run.warnings.length
      if (run.checkpoint !== null && run.checkpoint !== checkpoint) output.event('checkpoint', { step: run.checkpoint })
      checkpoint = run.checkpoint
      if (isActive(run.status)) showStatus(output, run, latest)
      else resolve(run)
    }
    app.subscribe((event) => {
      if (event.name === 'run.changed' && event.run.run === id) show(event.run)
      if (event.name !== 'run.measured' || event.run !== id) return
      for (const step of event.metrics) output.event('step', (latest = step))
      for (const evaluation of event.evaluations) output.event('evaluation', evaluation)
    })
    // The run may have moved on before there was anyone to hear of it.
    app.call('runs.show', { run: id }).then(show, reject)
    session.onStop(() => {
      output.tell('Stopping, and saving the adapter. Press Ctrl-C again to quit without it.')
      app.call('runs.stop', { run: id }).catch(reject)
    })
  })
}
