/** Follows a run to its end, and turns what happens to it into events and a result. */
import type { TrainResult } from '../../contract/client'
import { WhetstoneError } from '../../contract/errors'
import { isActive, isResumable, type Measurements, type Run, selectionMetric } from '../../contract/run'
import { baselineWarnings } from '../../contract/skill'
import { addWarning } from '../../store/runs'
import type { Operation } from './operations'

function onAbort(signal: AbortSignal, listener: () => void): void {
  if (signal.aborted) listener()
  else signal.addEventListener('abort', listener, { once: true })
}

/** Reports everything that happens to a run after the state `seen`. Returns the run when it ends or `leave` is aborted. */
async function reportUntilEnd({ app, emit }: Operation, seen: Run, leave?: AbortSignal): Promise<Run> {
  const id = seen.run
  let known = seen
  let warned = 0
  const reported = { metrics: seen.steps, evaluations: seen.steps || -1, samples: seen.steps || -1 }
  function unreported<Table extends keyof Measurements>(measured: Measurements, table: Table): Measurements[Table] {
    const added = measured[table].filter(({ step }) => step > reported[table])
    reported[table] = added.at(-1)?.step ?? reported[table]
    return added as Measurements[Table]
  }

  function reportMeasurements(measured: Measurements): void {
    for (const step of unreported(measured, 'metrics')) emit({ event: 'step', ...step })
    for (const evaluation of unreported(measured, 'evaluations')) emit({ event: 'evaluation', ...evaluation })
    for (const sampling of unreported(measured, 'samples')) emit({ event: 'samples', ...sampling })
  }

  function reportState(run: Run): void {
    const [warnings, earlier] = [run.warnings.slice(warned), known.checkpoints]
    ;[known, warned] = [run, run.warnings.length]
    for (const message of warnings) emit({ event: 'warning', message })
    for (const step of run.checkpoints) if (!earlier.includes(step)) emit({ event: 'checkpoint', step })
    emit({ event: 'state', run })
    if (run.progress && isActive(run.status)) emit({ event: 'progress', ...run.progress })
  }

  let unsubscribe = () => {}
  return new Promise<Run>((resolve, reject) => {
    const show = (run: Run) => {
      reportState(run)
      if (!isActive(run.status) || leave?.aborted) resolve(run)
    }
    unsubscribe = app.subscribe((event) => {
      if (event.name === 'run.changed' && event.run.run === id) show(event.run)
      if (event.name === 'run.measured' && event.run === id) reportMeasurements(event)
      if (event.name === 'run.removed' && event.run === id) {
        reject(new WhetstoneError('not_found', `The run ${id} has been removed.`, 'See `whetstone runs list`.'))
      }
    })
    // Catch up on anything that happened before the subscription began.
    app.call('runs.show', { run: id }).then(({ metrics, evaluations, samples, lineage, ...run }) => {
      reportMeasurements({ metrics, evaluations, samples })
      show(run)
    }, reject)
    leave?.addEventListener('abort', () => resolve(known))
  }).finally(() => unsubscribe())
}

/** Ends a run whose call was cancelled. It ends even when the request cannot be stored. */
function endRun({ app, isClosing }: Operation, run: string): void {
  const { launcher } = app.context.supervisor
  // Stopping scores the run first. An MPI launcher kills a rank too soon for that, and closing should not wait for it.
  app.call(launcher || isClosing() ? 'runs.pause' : 'runs.stop', { run }).catch(() => {})
  const warning = 'The launcher ended the run, as it does when a rank has failed, or when it is interrupted.'
  if (launcher) addWarning(app.context.db, run, warning)
}

/** What the scores of a run that has ended give cause to say. */
function warningsAtEnd({ before, after }: Run): string[] {
  const isWorse = before && after && selectionMetric(after) > selectionMetric(before)
  const worse = `The held-out ${after?.loss === undefined ? 'reward' : 'loss'} is worse than at the start. Try fewer epochs, a lower learning rate or more data.`
  return [...(isWorse ? [worse] : []), ...baselineWarnings(after?.channels ?? [])]
}

/** The result of `train`, `resume` and `runs watch`. It throws the run's failure, if it has one. */
export function resultOfRun(run: Run, ranks?: number): TrainResult {
  if (run.failure) {
    const kept =
      run.checkpoint === null || run.status === 'interrupted'
        ? ''
        : ` Its checkpoint of step ${run.checkpoint} is kept.`
    const resume = isResumable(run) ? ` To go on, run \`whetstone resume ${run.run}\`.` : ''
    throw WhetstoneError.from({ ...run.failure, hint: run.failure.hint + kept + resume })
  }
  const { status, steps, tokens, seconds, peak_mb, device, kernels } = run
  const { before, after, baselines, checkpoint, data, warnings } = run
  const costs = { steps, tokens, seconds, peak_mb, device, kernels, ...(ranks !== undefined && { ranks }) }
  return { run: run.run, status, ...costs, before, after, baselines, checkpoint, data, warnings }
}

function conclude({ app, emit }: Operation, run: Run): TrainResult {
  const result = resultOfRun(run, app.context.supervisor.launcher?.size)
  for (const message of warningsAtEnd(run)) emit({ event: 'warning', message })
  return result
}

/** Follows a run that this operation has just queued. Cancelling ends the run. */
export async function follow(operation: Operation, queued: Run): Promise<TrainResult> {
  operation.emit({ event: 'start', run: queued.run })
  operation.emit({ event: 'state', run: queued })
  const ended = reportUntilEnd(operation, queued)
  onAbort(operation.signal, () => endRun(operation, queued.run))
  return conclude(operation, await ended)
}

/** Follows a run from its first step, whichever host owns it. Cancelling leaves the run going. */
export async function watch(operation: Operation, id: string): Promise<TrainResult> {
  const { metrics, evaluations, samples, lineage, ...run } = await operation.call('runs.show', { run: id })
  operation.emit({ event: 'start', run: id })
  // Keep the event loop alive. This process may only be listening for events, and Node would then exit.
  const alive = setInterval(() => {}, 60_000)
  try {
    return conclude(operation, await reportUntilEnd(operation, { ...run, steps: 0, checkpoints: [] }, operation.signal))
  } finally {
    clearInterval(alive)
  }
}
