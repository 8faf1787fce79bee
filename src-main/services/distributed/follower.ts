/** The host of a rank that is not the first. It finds the model and plays episodes, and stores no run. */
import { join } from 'node:path'
import { WhetstoneError } from '../../contract/errors'
import { type Model, Quant } from '../../contract/model'
import { Recipe } from '../../contract/recipe'
import { traitsOf } from '../../contract/run-kinds'
import { type Briefing, followerHostCalls } from '../../contract/workers/ranks'
import type { RolloutRequest } from '../../rl/common/episode-runner'
import { RolloutPool } from '../../rl/host/rollout-pool'
import type { Context } from '../../runtime/context'
import { scratchFolder } from '../../runtime/scratch'
import { listModels } from '../../store/models'
import { resolveModel } from '../models/resolve'
import { checkClaims, LOCAL_KEYS } from './claims'

/** One that is here already, or else the one that this rank was given, or the one that the leader's came from. */
async function sameModel(
  context: Context,
  wanted: NonNullable<Briefing['model']>,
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

/** `given` is the recipe of this rank's own command. A resume has none. */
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
      checkClaims(claims, briefing.claims)
      const local = Object.entries(given).filter(([key, value]) => LOCAL_KEYS.includes(key) && value != null)
      const recipe = Recipe.parse({ ...briefing.recipe, ...Object.fromEntries(local) })
      const model = briefing.model && (await sameModel(context, briefing.model, given.model, signal))
      let threads = recipe.threads ?? supervisor.cores
      if (model && traitsOf(recipe).hasEpisodes) {
        pool = await RolloutPool.open(context, recipe, model.path, signal)
        // Its samplers work while it trains.
        if (recipe.mode === 'async') pool.useThreads((threads = Math.max(1, threads >> 1)))
      }
      return { recipe, threads, model: model?.path ?? '', compared: join(home.compared, model?.sha256 ?? '') }
    },

    async play({ requests, adapter, version, temperature }, { signal, report }) {
      await pool!.play(requests as RolloutRequest[], {
        policy: () => ({ adapter, version }),
        temperature,
        signal,
        onEnded: report,
      })
      return {}
    },
  })
  await worker.call('follow', { folder: folder.path, size })
}
