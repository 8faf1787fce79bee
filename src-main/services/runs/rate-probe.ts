import type { RateTrial } from '../../contract/workers/trainer'
import { write } from '../../store/database'
import { addWarning, findRun, settleRate } from '../../store/runs'
import { modelOf } from '../targets'
import { trainingJobFor } from './prepare'
import { suitRecipe } from './suited-defaults'
import type { TrainingSession } from './training-session'

function describeProbe(rate: number, trials: RateTrial[]): string {
  if (trials.length === 0) return `There are too few rows to try learning rates on, so the run uses the usual ${rate}.`
  const results = trials
    .toSorted((one, other) => one.rate - other.rate)
    .map(({ rate, loss }) => `${loss === null ? 'a failure' : loss.toFixed(3)} at ${rate}`)
  return `The learning rate is ${rate}. Short trials gave a loss of ${results.join(', ')}.`
}

/**
 * Replaces `learning_rate: auto` in the run's stored recipe with the rate that short trials choose. That happens before
 * the first step, so a resumed or repeated run uses the same rate.
 */
export async function probeRateIfAsked(session: TrainingSession, signal: AbortSignal): Promise<void> {
  const { context, run, files } = session
  if (run.recipe.learning_rate !== 'auto') return
  const model = await modelOf(context, run, { signal })
  const job = trainingJobFor(run.recipe, model, files.folder, await session.threads())
  using _cores = context.supervisor.claim(job.engine.threads)
  await using trainer = context.supervisor.start('trainer', { log: files.log })
  const { defaults } = await suitRecipe(run.recipe, {}, model, { task: run.task, rows: run.data!.train_rows })
  const { rate, trials } = await trainer.call(
    'probeRate',
    { ...job, usual: defaults.learning_rate },
    { signal, onUpdate: session.showProgress },
  )
  write(context.db, () => {
    settleRate(context.db, run.run, rate)
    addWarning(context.db, run.run, describeProbe(rate, trials))
  })
  run.recipe = findRun(context.db, run.run)!.recipe
}
