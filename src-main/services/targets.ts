import { existsSync } from 'node:fs'
import { WhetstoneError } from '../contract/errors'
import type { Model } from '../contract/model'
import type { Progress } from '../contract/progress'
import type { CallContext } from '../contract/protocol'
import { isActive, type Run } from '../contract/run'
import { findModelHash, findRun } from '../store/runs'
import type { Context } from './context'
import { resolveModel } from './models/resolve'
import { runFiles } from './runs/files'

/** A model to load, and the path of the adapter to put on it. */
export interface Target {
  model: Model
  adapter: string | null
}

type Options = Partial<CallContext<Progress>>

/** Takes a run's id, which gives its newest adapter, or a model's id, hub repository or path. */
export async function resolveTarget(context: Context, runOrModel: string, options: Options = {}): Promise<Target> {
  const run = findRun(context.db, runOrModel)
  if (run) return resolveRun(context, run, options)
  if (/^run-[0-9a-z]*$/.test(runOrModel) && !existsSync(runOrModel)) throw noSuchRun(runOrModel)
  return { model: await resolveModel(context, runOrModel, options), adapter: null }
}

export async function resolveRun(context: Context, run: Run, options: Options): Promise<Target & { adapter: string }> {
  if (run.checkpoint === null) {
    const hint = isActive(run.status) ? 'Wait for it to end, or stop it to save what it has learnt.' : 'Train again.'
    throw new WhetstoneError('no_adapter', `The run ${run.run} has not saved an adapter.`, hint)
  }
  const adapter = runFiles(context.home, run.run).adapter(run.checkpoint)
  if (!existsSync(adapter)) {
    throw new WhetstoneError('no_adapter', `The adapter ${adapter} is gone.`, 'Restore the file, or train again.')
  }

  // An adapter loads on any model of the same shape, and then gives nonsense without a word.
  const model = await resolveModel(context, run.model_id, options)
  if (model.sha256 !== findModelHash(context.db, run.run)) {
    throw new WhetstoneError(
      'bad_model',
      `${model.path} is not the file that the run ${run.run} was trained on.`,
      'Put the earlier file back, or train again on this one.',
    )
  }
  return { model, adapter }
}

export function noSuchRun(id: string): WhetstoneError {
  return new WhetstoneError('not_found', `There is no run "${id}".`, 'See the runs with `whetstone runs list`.')
}
