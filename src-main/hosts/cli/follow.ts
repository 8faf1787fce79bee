/** Prints a run's progress while it trains, and its result when it ends. */
import { WhetstoneError } from '../../contract/errors'
import { isActive, isResumable, type Measurements, type Run, selectionMetric, type Step } from '../../contract/run'
import { traitsOf } from '../../contract/run-kinds'
import { baselineWarnings } from '../../contract/skill'
import { addWarning } from '../../store/runs'
import type { Output } from './output'
import type { Session } from './session'
import { describeData, describeRejections, describeRun, describeSampling, describeSteps } from './summaries'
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
    detail: `step ${describeSteps(run)}${latest ? `, ${latest.reward === undefined ? `loss ${loss(latest.loss)}` : `reward ${loss(latest.reward)}`}` : ''}`,
    secondsLeft: total && run.steps > 0 && run.steps < total ? (run.seconds / run.steps) * (total - run.steps) : null,
  })
}

/**
 * Prints everything that happens to a run after the state `seen`. Returns the run when it ends or `leave` is aborted.
 */
function printUntilEnd({ app, output }: Session, seen: Run, leave?: AbortSignal): Promise<Run> {
  const id = seen.run
  let known = seen
  let warned = 0
  let latest: Step | undefined
  const printed = { metrics: seen.steps, evaluations: seen.steps || -1, samples: seen.steps || -1 }
  function unprinted<Table extends keyof Measurements>(measured: Measurements, table: Table): Measurements[Table] {
    const added = measured[table].filter(({ step }) => step > printed[table])
    printed[table] = added.at(-1)?.step ?? printed[table]
    return added as Measurements[Table]
  }

  function printMeasurements(measured: Measurements): void {
    for (const step of unprinted(measured, 'metrics')) output.event('step', (latest = step))
    for (const evaluation of unprinted(measured, 'evaluations')) output.event('evaluation', evaluation)
    for (const sampling of unprinted(measured, 'samples')) {
      output.event('samples', sampling)
      output.tell(describeSampling(sampling))
    }
  }

  return new Promise<Run>((resolve, reject) => {
    const finish = (run: Run) => {
      // Stop printing events, since the result must be the last line of output.
      unsubscribe()
      resolve(run)
    }
    const show = (run: Run) => {
      for (const message of run.warnings.slice(warned)) {
        output.event('warning', { message })
        output.tell(`Warning: ${message}`)
      }
      warned = run.warnings.length
      for (const step of run.checkpoints) if (!known.checkpoints.includes(step)) output.event('checkpoint', { step })
      known = run
      if (isActive(run.status) && !leave?.aborted) showStatus(output, run, latest)
      else finish(run)
    }
    const unsubscribe = app.subscribe((event) => {
      if (event.name === 'run.changed' && event.run.run === id) show(event.run)
      if (event.name === 'run.measured' && event.run === id) printMeasurements(event)
      if (event.name === 'run.removed' && event.run === id) {
        reject(new WhetstoneError('not_found', `The run ${id} has been removed.`, 'See `whetstone runs list`.'))
      }
    })
    // Catch up on anything that happened before the subscription began.
    app.call('runs.show', { run: id }).then((detail) => {
      printMeasurements(detail)
      show(detail)
    }, reject)
    leave?.addEventListener('abort', () => finish(known))
  })
}

export function announce({ output }: Session, run: Run): void {
  const { run: id, model_name, data, steps } = run
  output.event('start', { run: id })
  if (run.resumes.length > 0) return output.tell(`Resuming ${id} after step ${steps}.`)
  output.tell(`Started ${id} on ${model_name}${data ? `: ${describeData(data, run.recipe.method)}` : ''}.`)
  if (data && traitsOf(run.recipe).hasLanguageModel)
    describeRejections(data.rejected, data.dropped).forEach((line) => output.tell(line))
}

/**
 * Pauses the run instead of stopping it. An MPI launcher kills a rank soon after signalling it, too soon for scoring.
 */
function pauseForLauncher({ app }: Session, run: string): void {
  app.call('runs.pause', { run }).catch(() => {})
  addWarning(
    app.context.db,
    run,
    'The launcher ended the run, as it does when a rank has failed, or when it is interrupted.',
  )
}

/** Follows a run that this command has just queued, and returns it when it has ended. Ctrl-C stops it. */
export function follow(session: Session, queued: Run): Promise<Run> {
  announce(session, queued)
  const ended = printUntilEnd(session, queued)
  session.onStop(() => {
    if (session.launcher) return pauseForLauncher(session, queued.run)
    session.output.tell('Saving a checkpoint, and stopping. Press Ctrl-C again to quit without it.')
    // The run ends even when the request cannot be stored.
    session.app.call('runs.stop', { run: queued.run }).catch(() => {})
  })
  return ended
}

/** Follows a run from its first step, whichever host owns it. Ctrl-C stops watching, and the run continues. */
export async function watch(session: Session, id: string): Promise<Run> {
  const run = await session.call('runs.show', { run: id })
  session.output.event('start', { run: id })
  // Keep the event loop alive. This process only listens for events, so Node would otherwise exit.
  const alive = setInterval(() => {}, 60_000)
  return printUntilEnd(session, { ...run, steps: 0, checkpoints: [] }, session.signal).finally(() =>
    clearInterval(alive),
  )
}

function nextCommands(run: Run): string[] {
  const id = run.run
  if (isActive(run.status)) return [`Watch it:   whetstone runs watch ${id}`, `Stop it:    whetstone runs stop ${id}`]
  const use = traitsOf(run.recipe).hasLanguageModel
    ? `chat ${id}`
    : `forecast ${id} --data FILE --steps 8 --out forecast.nc`
  const uses = run.checkpoint === null ? [] : [`Try it:     whetstone ${use}`, `Export it:  whetstone export ${id}`]
  return isResumable(run) ? [...uses, `Resume it:  whetstone resume ${id}`] : uses
}

/** Prints the result of `train`, `resume` and `runs watch`, or throws the run's failure. */
export function reportEnd({ output, launcher }: Session, run: Run): void {
  if (run.failure) {
    const kept =
      run.checkpoint === null || run.status === 'interrupted'
        ? ''
        : ` Its checkpoint of step ${run.checkpoint} is kept.`
    const resume = isResumable(run) ? ` To go on, run \`whetstone resume ${run.run}\`.` : ''
    throw WhetstoneError.from({ ...run.failure, hint: run.failure.hint + kept + resume })
  }
  const { status, steps, tokens, seconds, peak_mb, device, kernels, before, after, checkpoint, data, warnings } = run
  if (before && after && selectionMetric(after) > selectionMetric(before)) {
    const message = `The held-out ${after.loss === undefined ? 'reward' : 'loss'} is worse than at the start. Try fewer epochs, a lower learning rate or more data.`
    output.event('warning', { message })
    output.tell(`Warning: ${message}`)
  }
  for (const message of baselineWarnings(after?.channels ?? [])) output.event('warning', { message })
  output.result(
    {
      run: run.run,
      status,
      steps,
      tokens,
      seconds,
      peak_mb,
      device,
      kernels,
      ranks: launcher?.size,
      before,
      after,
      checkpoint,
      data,
      warnings,
    },
    () => [describeRun(run), nextCommands(run).join('\n')].join('\n\n').trimEnd(),
  )
}
