/** The host of a follower, which is any rank but 0. It finds the model and plays episodes, and stores no run. */
import { join } from 'node:path'
import { WhetstoneError } from '../../contract/errors'
import { type Model, Quant } from '../../contract/model'
import { Recipe } from '../../contract/recipe'
import { traitsOf } from '../../contract/run-kinds'
import { followerHostCalls, type JobDescription } from '../../contract/workers/ranks'
import type { RolloutRequest } from '../../rl/common/episode-runner'
import { PicturePost } from '../../rl/host/picture-post'
import { RolloutPool } from '../../rl/host/rollout-pool'
import type { Context } from '../../runtime/context'
import { scratchFolder } from '../../runtime/scratch'
import { listModels } from '../../store/models'
import { requireMmproj, resolveModel } from '../models/resolve'
import { checkInputHashes, LOCAL_KEYS } from './input-hashes'

/**
 * Finds the leader's model on this machine. It uses an added model with the same hash, or else the model in this rank's
 * own recipe, or else the source that the leader's model came from.
 */
async function findLeaderModel(
  context: Context,
  wanted: NonNullable<JobDescription['model']>,
  given: unknown,
  signal: AbortSignal,
): Promise<Model> {
  const known = listModels(context.db).find(({ sha256 }) => sha256 === wanted.sha256)
  const reference = known?.id ?? (typeof given === 'string' ? given : wanted.source)
  const model = await resolveModel(context, reference, { signal, quant: Quant.safeParse(wanted.quant).data })
  if (model.sha256 === wanted.sha256) return model
  const hint = "Copy the first rank's file to that machine, and add it with `whetstone model add`."
  throw new WhetstoneError('bad_model', `${model.path} is not the same file as the first rank's model.`, hint)
}

/** This rank's samplers encode pictures themselves. A run that may meet any has an `image_size`. */
async function findLeaderVision(
  context: Context,
  model: Model,
  { recipe, template }: JobDescription,
  signal: AbortSignal,
) {
  if (!template?.vision || recipe.image_size === undefined) return undefined
  const { path, sha256 } = (await requireMmproj(context, model, { signal })).mmproj!
  if (sha256 === template.vision.sha256) return { ...template.vision, path }
  const hint = "Copy the first rank's file to that machine, and name it with `whetstone model add MODEL --mmproj FILE`."
  throw new WhetstoneError('bad_model', `${path} is not the same file as the first rank's mmproj.`, hint)
}

/**
 * Serves the leader until the run ends. `given` is the recipe on this rank's command line, and is empty in a resume.
 */
export async function followLeader(
  context: Context,
  given: Record<string, unknown>,
  ending: AbortSignal,
): Promise<void> {
  const { supervisor, home } = context
  const { size, claims } = supervisor.launcher!
  await using folder = await scratchFolder(home)
  let pool: RolloutPool | undefined
  await using _pool = { [Symbol.asyncDispose]: async () => pool?.[Symbol.asyncDispose]() }
  await using worker = supervisor.start('follower', { asRank: true })
  ending.addEventListener('abort', () => worker[Symbol.dispose]())

  worker.answer(followerHostCalls, {
    async brief(briefing, { signal }) {
      checkInputHashes(claims, briefing.claims)
      const local = Object.entries(given).filter(([key, value]) => LOCAL_KEYS.includes(key) && value != null)
      const recipe = Recipe.parse({ ...briefing.recipe, ...Object.fromEntries(local) })
      const model = briefing.model && (await findLeaderModel(context, briefing.model, given.model, signal))
      let threads = recipe.threads ?? supervisor.cores
      if (model && traitsOf(recipe).hasEpisodes) {
        const vision = await findLeaderVision(context, model, briefing, signal)
        pool = await RolloutPool.open(context, { ...recipe, ...briefing.template, vision }, model.path, signal)
        // In `async` mode the samplers and the trainer run at the same time, so each gets half the threads.
        if (recipe.mode === 'async') pool.useThreads((threads = Math.max(1, threads >> 1)))
      }
      return { recipe, threads, model: model?.path ?? '', compared: join(home.compared, model?.sha256 ?? '') }
    },

    async play({ requests, adapter, version, temperature }, { signal, report }) {
      const post = new PicturePost(home)
      const playing = pool!.play(await post.unpack<RolloutRequest[]>(requests), {
        policy: () => ({ adapter, version }),
        temperature,
        signal,
        onEnded: (episodes) => post.later(async () => report(await post.pack(episodes))),
      })
      await post.during(playing)
      return {}
    },
  })
  await worker.call('follow', { folder: folder.path, size })
}
