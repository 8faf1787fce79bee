/** Prints a run's progress while it trains, and its result when it ends. */
import type { CallOptions, TrainResult, WhetstoneEvent } from '../../contract/client'
import { isRewardModel } from '../../contract/methods'
import type { Results } from '../../contract/results'
import { isActive, isResumable, isScoredOnTask, type Run, type Step } from '../../contract/run'
import { traitsOf } from '../../contract/run-kinds'
import { baselineWarnings } from '../../contract/skill'
import type { Output } from './output'
import { describeResults } from './results-summary'
import type { Session } from './session'
import { describeData, describeRejections, describeRun, describeSampling, describeSteps } from './summaries'
import { loss } from './text'

function showStatus(output: Output, run: Run, latest: Step | undefined): void {
  const stage = (label: string) => output.status({ label, share: null, detail: '', secondsLeft: null })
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

export function announce({ output }: Session, run: Run): void {
  const { run: id, model_name, data, steps } = run
  if (run.resumes.length > 0) return output.tell(`Resuming ${id} after step ${steps}.`)
  output.tell(`Started ${id} on ${model_name}${data ? `: ${describeData(data, run.recipe.method)}` : ''}.`)
  if (data && traitsOf(run.recipe).hasLanguageModel)
    describeRejections(data.rejected, data.dropped).forEach((line) => output.tell(line))
}

export function nextCommands(run: Run): string[] {
  const id = run.run
  if (isActive(run.status)) return [`Watch it:   whetstone runs watch ${id}`, `Stop it:    whetstone runs stop ${id}`]
  const use = traitsOf(run.recipe).hasLanguageModel
    ? `chat ${id}`
    : `forecast ${id} --data FILE --steps 8 --out forecast.nc`
  const forTask = [
    `Use it:     whetstone predict ${id} --data FILE --out predictions.csv`,
    `Serve it:   whetstone api ${id}`,
  ]
  const tries = isRewardModel(run.recipe.method)
    ? [`Use it:     whetstone predict ${id} --data FILE --out scores.csv`]
    : [...(run.task ? forTask : []), `Try it:     whetstone ${use}`]
  const uses = run.checkpoint === null ? [] : [...tries, `Export it:  whetstone export ${id}`]
  return isResumable(run) ? [...uses, `Resume it:  whetstone resume ${id}`] : uses
}

export function printResult({ output }: Session, result: TrainResult, run: Run, results: Results | null = null): void {
  output.result(result, () =>
    [describeRun(run), results && describeResults(results), nextCommands(run).join('\n')].filter(Boolean).join('\n\n'),
  )
}

/** Makes a call of the client that follows a run, and prints its events and its result. */
export async function printRun(
  session: Session,
  follow: (options: CallOptions) => Promise<TrainResult>,
  onQueued?: (run: Run) => void,
): Promise<void> {
  const { output, signal } = session
  let run: Run | undefined
  let latest: Step | undefined

  function onEvent(event: WhetstoneEvent): void {
    if (event.event === 'state') {
      if (!run && onQueued) onQueued(event.run)
      else if (isActive(event.run.status) && !event.run.progress) showStatus(output, event.run, latest)
      run = event.run
      return
    }
    output.report(event)
    if (event.event === 'step') latest = event
    if (event.event === 'samples') output.tell(describeSampling(event))
    // A forecaster's summary repeats what it is warned of against its baselines.
    if (event.event === 'warning' && !baselineWarnings(run?.after?.channels ?? []).includes(event.message))
      output.tell(`Warning: ${event.message}`)
  }
  const result = await follow({ signal, onEvent })
  const { results } = await session.client.runs.results(result.run)
  printResult(session, result, run!, results)
}

/** Says that this command has queued a run, and later what Ctrl-C does to it. */
export function announceOwn(session: Session, run: Run): void {
  announce(session, run)
  const notice = isScoredOnTask(run)
    ? 'Saving a checkpoint, scoring it, and stopping. Press Ctrl-C again to quit at once.'
    : 'Saving a checkpoint, and stopping. Press Ctrl-C again to quit without it.'
  if (!session.launcher) session.onStop(() => session.output.tell(notice))
}
