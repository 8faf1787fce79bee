import type { Command } from 'commander'
import { stringify } from 'yaml'
import type { Run, RunDetail } from '../../../contract/run'
import { runFiles } from '../../../services/runs/files'
import type { Session } from '../session'
import { describeRun, describeScores, describeSteps } from '../summaries'
import { loss, moment, oneLine, table } from '../text'

function describeList(runs: Run[]): string {
  if (runs.length === 0) return 'There are no runs yet. Start one with `whetstone train`.'
  return table([
    ['RUN', 'STATUS', 'DATA', 'MODEL', 'STEPS', 'HELD-OUT LOSS', 'STARTED'],
    ...runs.map((run) => [
      run.run,
      run.status,
      oneLine(run.name, 24),
      oneLine(run.model_name, 28),
      describeSteps(run),
      describeScores(run) ?? '',
      moment(run.created_at),
    ]),
  ])
}

function describeDetail(run: RunDetail, folder: string): string {
  const steps = run.metrics.map((step) => [
    String(step.step),
    loss(step.loss),
    step.learning_rate.toExponential(2),
    step.grad_norm?.toFixed(3) ?? '',
  ])
  return [
    describeRun(run),
    run.failure && `${run.failure.message}\n${run.failure.hint}`,
    ...run.warnings.map((warning) => `Warning: ${warning}`),
    `Its files and log are in ${folder}`,
    stringify(run.recipe, { lineWidth: 0 }).trimEnd(),
    steps.length > 0 && table([['STEP', 'LOSS', 'LEARNING RATE', 'GRADIENT NORM'], ...steps]),
  ]
    .filter(Boolean)
    .join('\n\n')
}

export function addRuns(program: Command, session: Session): void {
  const { output } = session
  const runs = program.command('runs').description('list, show, stop and remove runs')

  runs
    .command('list')
    .description('list the runs, newest first')
    .action(async () => {
      const result = await session.call('runs.list', {})
      output.result(result, () => describeList(result.runs))
    })

  runs
    .command('show <run>')
    .description("show a run, with its recipe and every step's metrics")
    .action(async (run: string) => {
      const detail = await session.call('runs.show', { run })
      output.result(detail, () => describeDetail(detail, runFiles(session.app.home, run).folder))
    })

  runs
    .command('stop <run>')
    .description('ask a run to stop and keep its adapter, wherever it was started')
    .action(async (run: string) => {
      const result = await session.call('runs.stop', { run })
      output.result(result, () => (result.ended_at ? `${run} has ended: ${result.status}.` : `${run} is stopping.`))
    })

  runs
    .command('remove <run>')
    .description('delete a run and its adapters')
    .action(async (run: string) => {
      await session.call('runs.remove', { run })
      output.result({ removed: run }, () => `Removed ${run}.`)
    })
}
