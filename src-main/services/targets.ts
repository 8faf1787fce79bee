import { existsSync } from 'node:fs'
import { stat } from 'node:fs/promises'
import { WhetstoneError } from '../contract/errors'
import { isRewardModel } from '../contract/methods'
import type { Model } from '../contract/model'
import type { Progress } from '../contract/progress'
import type { CallContext } from '../contract/protocol'
import { parseRunName, type Run } from '../contract/run'
import { type TemplateSettings, templateSettingsOf, visionOf } from '../contract/template-settings'
import type { Trained } from '../contract/workers/trainer'
import type { Context } from '../runtime/context'
import { listModels } from '../store/models'
import { hasSeenPictures } from '../store/pictures'
import { findOrigin } from '../store/runs'
import { checkedAdapter } from './adapters'
import { nameMmprojHint } from './models/mmproj'
import { requireMmproj, resolveModel } from './models/resolve'
import { trainedWeights } from './runs/checkpoints'
import { currentRun } from './runs/orphans'

/** A base model to load, and the trained weights to use with it, if any. */
export interface Target {
  model: Model
  run?: Run
  trained: Trained | null
  /** The size at which a model that has no run sees pictures. Without it, that is the model's default. */
  image_size?: number | undefined
}

type Options = Partial<CallContext<Progress>>

/** Whether `name` looks like `RUN` or `RUN@STEP`. An existing file of that name takes priority. */
export const isRunName = (name: string) => /^run-[0-9a-z]*(@\d*)?$/.test(name) && !existsSync(name)

function cannotWrite({ run }: Run): WhetstoneError {
  const message = `The run ${run} trained a reward model, which scores replies and cannot write any.`
  const hint = `Train a model to earn its scores, by naming it as \`reward_model\`. Or score a file of replies, with \`whetstone predict ${run}\`.`
  return new WhetstoneError('bad_request', message, hint)
}

/**
 * Resolves `RUN`, `RUN@STEP`, or a model's id, hub repository or path. `adapter` replaces a run's own adapter. A reward
 * model is refused, unless the caller sets `rewardModel` to say that it can use one.
 */
export async function resolveTarget(
  context: Context,
  name: string,
  { rewardModel, ...options }: Options & { rewardModel?: boolean } = {},
  adapter?: string,
): Promise<Target> {
  // Check the adapter's path first, so that a typo in it fails before a model is downloaded.
  if (adapter !== undefined) await stat(adapter)
  const target: Target = isRunName(name)
    ? await resolveRun(context, name, options)
    : { model: await resolveModel(context, name, options), trained: null }
  if (isRewardModel(target.run?.recipe.method)) {
    if (!rewardModel) throw cannotWrite(target.run!)
    if (adapter !== undefined)
      throw new WhetstoneError('bad_request', 'A reward model uses its own adapter.', 'Leave out `--adapter`.')
  }
  if (adapter === undefined) return target
  if (target.trained?.tuning === 'full') {
    const hint = 'Export the run, and put the adapter on that file.'
    throw new WhetstoneError('bad_request', 'An adapter cannot be put on a run that trained every weight.', hint)
  }
  return { ...target, trained: { tuning: 'lora', path: await checkedAdapter(context, adapter, target.model) } }
}

/** A base model that is compared with its run sees pictures as the run does, or training would be credited with that. */
export function comparedWith(run: Run | undefined, target: Target): Target {
  return run?.model_id === target.model.id ? { ...target, image_size: run.recipe.image_size } : target
}

export function templateSettingsOfTarget({ run, model, image_size }: Target): TemplateSettings {
  return run ? templateSettingsOf(run, model) : { vision: visionOf(model, { image_size }) }
}

async function resolveRun(context: Context, name: string, options: Options) {
  const { id, step } = parseRunName(name)
  const run = currentRun(context, id)
  const trained = await trainedWeights(context, run, step)
  return { run, trained, model: await modelOf(context, run, options) } satisfies Target
}

/**
 * Returns the exact model file that the run was trained on, verified by its hash. An adapter would load on any model of
 * the same shape, but would then produce nonsense. The same goes for the mmproj of a run that has seen pictures.
 */
export async function modelOf(context: Context, run: Run, options: Options): Promise<Model> {
  if (!listModels(context.db).some(({ id }) => id === run.model_id)) {
    const message = `The model of the run ${run.run}, ${run.model_id}, has been removed.`
    throw new WhetstoneError('not_found', message, 'Add the model again, or repeat the run on another.')
  }
  const model = await resolveModel(context, run.model_id, options)
  const origin = findOrigin(context.db, run.run)
  const otherFile = (path: string, hint: string) =>
    new WhetstoneError('bad_model', `${path} is not the file that the run ${run.run} was trained on.`, hint)
  if (model.sha256 !== origin.model)
    throw otherFile(model.path, 'Put the earlier file back, or train again on this one.')
  if (!origin.mmproj || !hasSeenPictures(context.db, run.run)) return model
  const seeing = await requireMmproj(context, model, options)
  if (seeing.mmproj!.sha256 !== origin.mmproj) throw otherFile(seeing.mmproj!.path, nameMmprojHint(model))
  return seeing
}

export { systemPromptOf } from '../contract/system-prompt'
