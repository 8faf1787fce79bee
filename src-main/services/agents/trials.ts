/** Episodes that are played outside a run, and are not stored. */
import { Episode, isTied } from '../../contract/agent'
import type { EpisodeRecord } from '../../contract/episode-record'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import type { Recipe } from '../../contract/recipe'
import { samplerFiles } from '../../contract/workers/trainer'
import { measureEpisodes } from '../../metrics/measure'
import { scored } from '../../rl/common/advantages'
import type { RolloutRequest } from '../../rl/common/episode-runner'
import { RolloutPool } from '../../rl/host/rollout-pool'
import { allAbandoned, environmentFailure, groupRequests, scoringRequests } from '../../rl/host/rollout-requests'
import type { Context } from '../../runtime/context'
import { scratchFolder } from '../../runtime/scratch'
import { stageFor } from '../runs/prepare'
import type { Scoring } from '../scores/language-model'
import { prepareAgent } from './prepare'
import { prepareTasks } from './tasks'

/** Paths of GGUF files. */
type Files = { model: string; adapter: string | null }

/** Plays episodes in a temporary rollout pool, and returns them ordered by task and attempt. */
export async function playStandalone(
  context: Context,
  recipe: Recipe,
  { model, adapter }: Files,
  requests: RolloutRequest[],
  { signal, report }: CallContext<Progress>,
): Promise<EpisodeRecord[]> {
  const episodes: EpisodeRecord[] = []
  const onEnded = (ended: EpisodeRecord[]) =>
    report({ label: 'Playing episodes', done: episodes.push(...ended), total: requests.length, unit: 'rows' })
  onEnded([])
  await using pool = await RolloutPool.open(context, recipe, model, signal)
  await pool.play(requests, {
    policy: () => ({ adapter, version: 0 }),
    temperature: recipe.temperature,
    signal,
    onEnded,
  })
  if (allAbandoned(episodes)) throw environmentFailure(episodes, 'that was tried')
  return episodes.sort((one, other) => one.task - other.task || one.attempt - other.attempt)
}

/** Plays one group on one training task. `place` selects the task, as a fraction of the way through the list. */
export async function tryEpisodes(
  context: Context,
  fields: Record<string, unknown>,
  call: CallContext<Progress>,
  place: number,
) {
  await using folder = await scratchFolder(context.home)
  const { recipe, model, tasks } = await prepareAgent(context, fields, folder.path, call, 'run')
  const trained = tasks.filter(({ held_out }) => !held_out)
  const task = trained[Math.floor(place * trained.length)]!
  const files = { model: model.path, adapter: stageFor(recipe, model, folder.path, 1).start }
  const episodes = await playStandalone(context, recipe, files, groupRequests([task], 1, recipe), call)
  const tied = isTied(
    scored(episodes).map(({ reward }) => reward!),
    recipe.min_reward_gap,
  )
  return { task: task.content, episodes: episodes.map((episode) => Episode.parse(episode)), tied }
}

/** Plays each task once with greedy decoding, and returns the mean metrics. */
export async function scoreOnTasks(context: Context, { recipe, model, trained }: Scoring, call: CallContext<Progress>) {
  const files = samplerFiles(model.path, trained)
  const { tasks, data } = await prepareTasks(context, recipe, call, { check: true })
  const episodes = await playStandalone(context, { ...recipe, temperature: 0 }, files, scoringRequests(tasks, 0), call)
  return { ...measureEpisodes(episodes), rows: tasks.length, truncated: 0, dropped: data.dropped }
}
