import type { Command } from 'commander'
import { stringify } from 'yaml'
import type { Results } from '../../../contract/results'
import { isActive, type Run, type RunDetail } from '../../../contract/run'
import { traitsOf } from '../../../contract/run-kinds'
import { runFiles } from '../../../runtime/run-files'
import { nextCommands, printRun } from '../follow'
import { describeResults } from '../results-summary'
import type { Session } from '../session'
import { describeHeadline, describeRun, describeSampling, describeScores, describeSteps } from '../summaries'
import { localTime, loss, oneLine, table } from '../text'

function describeList(runs: Run[]): string {
  if (runs.length === 0) return 'There are no runs yet. Start one with `whetstone train`.'
  return table([
    ['RUN', 'STATUS', 'NAME', 'MODEL', 'STEPS', 'HELD-OUT', 'STARTED'],
    ...runs.map((run) => [
      run.run,
      run.status,
      oneLine(run.name, 24),
      oneLine(run.model_name, 28),
      describeSteps(run),
      describeHeadline(run) ?? describeScores(run) ?? '',
      localTime(run.created_at),
    ]),
  ])
}

function describeDetail(run: RunDetail, results: Results | null, folder: string): string {
  const { hasEpisodes } = traitsOf(run.recipe)
  const steps = run.metrics.map((step) => [
    String(step.step),
    ...(hasEpisodes ? [step.reward?.toFixed(3) ?? ''] : []),
    loss(step.loss),
    step.learning_rate.toExponential(2),
    step.grad_norm?.toFixed(3) ?? '',
  ])
  return [
    describeRun(run),
    run.failure && `${run.failure.message}\n${run.failure.hint}`,
    ...run.warnings.map((warning) => `Warning: ${warning}`),
    run.lineage.length > 0 && `It follows ${run.lineage.map((stage) => `${stage.run} (${stage.method})`).join(' → ')}`,
    ...run.samples.slice(-1).map(describeSampling),
    `Its files and log are in ${folder}`,
    stringify(run.recipe, { lineWidth: 0 }).trimEnd(),
    steps.length > 0 &&
      table([['STEP', ...(hasEpisodes ? ['REWARD'] : []), 'LOSS', 'LEARNING RATE', 'GRADIENT NORM'], ...steps]),
    // The results come last, where the table of steps cannot scroll them out of sight.
    results && `${describeResults(results)}\n\n${nextCommands(run).join('\n')}`,
  ]
    .filter(Boolean)
    .join('\n\n')
}

export function addRuns(program: Command, session: Session): void {
  const { output } = session
  const runs = program.command('runs').description('list, show, watch, pause, stop, rename and remove runs')

  runs
    .command('list')
    .description('list the runs, newest first')
    .action(async () => {
      const result = await session.client.runs.list()
      if (result.warning) output.note(`Warning: ${result.warning.message}\n${result.warning.hint}`)
      output.result(result, () => describeList(result.runs))
    })

  runs
    .command('show <run>')
    .description("show a run, with its recipe, every step's metrics and its results")
    .action(async (run: string) => {
      const detail = await session.client.runs.show(run)
      const { results } = await session.client.runs.results(run)
      output.result({ ...detail, results }, () =>
        describeDetail(detail, results, runFiles(session.app.home, run).folder),
      )
    })

  runs
    .command('watch <run>')
    .description('follow a run until it ends, wherever it was started; Ctrl-C leaves it going')
    .action((run: string) => printRun(session, (options) => session.client.runs.watch(run, options)))

  const endings = {
    stop: ['ask a run to save, score itself and end, wherever it was started', 'stopping'],
    pause: ['ask a run to save and end, to be resumed later', 'pausing'],
  }
  for (const name of ['stop', 'pause'] as const) {
    const [description, doing] = endings[name]
    runs
      .command(`${name} <run>`)
      .description(description!)
      .action(async (run: string) => {
        const result = await session.call(`runs.${name}`, { run })
        output.result(result, () => `${run} is ${isActive(result.status) ? doing : result.status}.`)
      })
  }

  runs
    .command('rename <run> <name>')
    .description('give a run another name')
    .action(async (run: string, name: string) => {
      const result = await session.call('runs.rename', { run, name })
      output.result(result, () => `${run} is now called ${result.name}.`)
    })

  runs
    .command('recipe <run>')
    .description('print the recipe that would train a run again')
    .action(async (run: string) => {
      const result = await session.call('recipes.show', { run })
      output.result(result, () => result.text.trimEnd())
    })

  runs
    .command('remove <run>')
    .description('delete a run and its checkpoints')
    .action(async (run: string) => {
      output.result(await session.client.runs.remove(run), () => `Removed ${run}.`)
    })
}
