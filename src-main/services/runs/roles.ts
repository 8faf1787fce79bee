/** Resolves the models that a recipe names by role, records their hashes, and checks them before each later use. */
import { WhetstoneError } from '../../contract/errors'
import { isRewardModel } from '../../contract/methods'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import type { Recipe } from '../../contract/recipe'
import { rolesOf } from '../../contract/recipe-rules'
import { referenceTo, type Role, type RoleModel, roleNames } from '../../contract/roles'
import { parseRunName, type Run } from '../../contract/run'
import type { Context } from '../../runtime/context'
import { hashOf } from '../../runtime/file-hashes'
import { isRunName, resolveTarget, type Target } from '../targets'
import { currentRun } from './orphans'
import { checkEnded } from './stages'

type Options = Partial<CallContext<Progress>>

/** Resolves `reference`, and says in any error which role it was wanted for. */
async function resolveFor(context: Context, role: Role, reference: string, options: Options): Promise<Target> {
  const rewardModel = role === 'reward_model'
  try {
    const { id, step } = parseRunName(reference)
    const run = isRunName(reference) ? currentRun(context, id) : undefined
    if (rewardModel && !isRewardModel(run?.recipe.method)) {
      const hint = 'Train one on pairs, with `method: reward`, and name that run.'
      throw new WhetstoneError('bad_recipe', `${reference} is not a reward model.`, hint)
    }
    if (run) checkEnded(run, step)
    return await resolveTarget(context, reference, { ...options, rewardModel })
  } catch (error) {
    if (!(error instanceof WhetstoneError) || error.code === 'cancelled') throw error
    const message = `The ${roleNames[role]} cannot be used. ${error.message}`
    throw new WhetstoneError(error.code, message, error.hint, { cause: error })
  }
}

/** The weights that a recipe names for a role, which are downloaded if need be. Undefined if it names none. */
export async function resolveRole(
  context: Context,
  recipe: Recipe,
  role: Role,
  options: Options,
): Promise<Target | undefined> {
  return rolesOf(recipe).includes(role) ? resolveFor(context, role, recipe[role]!, options) : undefined
}

async function recordOf(role: Role, reference: string, { model, run, trained }: Target): Promise<RoleModel> {
  return {
    role,
    model_id: model.id,
    model_name: model.name,
    model_sha256: model.sha256,
    run: run?.run ?? null,
    step: run ? (parseRunName(reference).step ?? run.checkpoint) : null,
    weights_sha256: (trained && (await hashOf(trained.path))) ?? null,
  }
}

/**
 * Resolves each role of a recipe, and returns the records for a run to keep. It writes into `recipe` a name that will
 * always mean the same weights: a model's id, or `RUN@STEP` for a run that could still be resumed.
 */
export async function pinRoles(context: Context, recipe: Recipe, options: Options): Promise<RoleModel[]> {
  const records: RoleModel[] = []
  for (const role of rolesOf(recipe)) {
    const target = await resolveFor(context, role, recipe[role]!, options)
    const record = await recordOf(role, recipe[role]!, target)
    if (target.run?.status !== 'finished') recipe[role] = referenceTo(record)
    records.push(record)
  }
  return records
}

/** The weights that have a role in a run, checked against the hashes that it recorded. Undefined if none have. */
export async function roleOfRun(context: Context, run: Run, role: Role, options: Options): Promise<Target | undefined> {
  const recorded = run.roles.find((record) => record.role === role)
  if (!recorded) return undefined
  const reference = referenceTo(recorded)
  const target = await resolveFor(context, role, reference, options)
  const { model_sha256, weights_sha256 } = await recordOf(role, reference, target)
  if (model_sha256 === recorded.model_sha256 && weights_sha256 === recorded.weights_sha256) return target
  const message = `The ${roleNames[role]} of the run ${run.run}, ${reference}, has changed since that run was made.`
  throw new WhetstoneError('bad_model', message, 'Put the earlier files back, or start a new run with these.')
}

/** Throws when a model that has a role in the run is missing or has changed. */
export async function checkRoles(context: Context, run: Run, options: Options): Promise<void> {
  for (const { role } of run.roles) await roleOfRun(context, run, role, options)
}
