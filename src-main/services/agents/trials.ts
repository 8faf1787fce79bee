/** Episodes that are played outside a run, and are not stored. */
import { Episode, isTied } from '../../contract/agent'
import type { EpisodeRecord } from '../../contract/episode-record'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import { templateSettingsOf } from '../../contract/template-settings'
import { samplerFiles } from '../../contract/workers/trainer'
import { measureEpisodes } from '../../metrics/measure'
import { scored } from '../../rl/common/advantages'
import type { RolloutRequest, TurnWatcher } from '../../rl/common/episode-runner'
import { startingProgress } from '../../rl/host/environment-process'
import { calledServer, environmentFailure, isDownInScoring, seemsDown } from '../../rl/host/outages'
import { RolloutPool } from '../../rl/host/rollout-pool'
import { groupRequests, scoringRequests } from '../../rl/host/rollout-requests'
import type { Context } from '../../runtime/context'
import { scratchFolder } from '../../runtime/scratch'
import { requireMmproj } from '../models/resolve'
import { stageFor } from '../runs/prepare'
import type { Scoring } from '../scores/request'
import { prepareAgent } from './prepare'
import { prepareTasks } from './tasks'
import { SolutionPlayer } from './warm-start'

/** Plays episodes in a pool, and returns them ordered by task and attempt. */
export async function playIn(
  pool: RolloutPool,
  requests: RolloutRequest[],
  { adapter, temperature, watcher }: { adapter: string | null; temperature: number; watcher?: TurnWatcher },
  { signal, report }: CallContext<Progress>,
): Promise<EpisodeRecord[]> {
  const episodes: EpisodeRecord[] = []
  const onEnded = (ended: EpisodeRecord[]) =>
    report({ label: 'Playing episodes', done: episodes.push(...ended), total: requests.length, unit: 'rows' })
  onEnded([])
  await pool.play(requests, { policy: () => ({ adapter, version: 0 }), temperature, signal, onEnded, watcher })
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
  const { recipe, model, tasks, warnings } = await prepareAgent(context, fields, folder.path, call, 'run')
  const trained = tasks.filter(({ held_out }) => !held_out)
  const task = trained[Math.floor(place * trained.length)]!
  const { start: adapter, vision } = stageFor(recipe, model, folder.path, 1)
  call.report(startingProgress(recipe))
  await using pool = await RolloutPool.open(context, { ...recipe, vision }, model.path, call.signal)
  const requests = groupRequests([task], 1, recipe)
  const episodes = await playIn(pool, requests, { adapter, temperature: recipe.temperature }, call)
  const { tools } = pool.environment.traits
  if (seemsDown(episodes, tools)) throw environmentFailure(episodes, tools, 'of the trial')
  // An agent that called no tool says nothing about the servers, so the task's own calls are tried in its place.
  if (tools.length > 0 && !calledServer(episodes, tools)) {
    const player = new SolutionPlayer(pool.environment)
    await player.play(task.content, call.signal)
    player.checkEnvironment()
  }
  const tied = isTied(
    scored(episodes).map(({ reward }) => reward!),
    recipe.min_reward_gap,
  )
  return { task: task.content, episodes: episodes.map((episode) => Episode.parse(episode)), tied, warnings }
}

/** Plays each task once with greedy decoding, and returns the mean metrics. */
export async function scoreOnTasks(
  context: Context,
  { recipe, model, run, trained }: Scoring,
  call: CallContext<Progress>,
) {
  const files = samplerFiles(model.path, trained)
  const { tasks, data } = await prepareTasks(context, recipe, call, { check: true })
  const seeing = data.pictures ? await requireMmproj(context, model, call) : model
  await using pool = await RolloutPool.open(
    context,
    { ...recipe, ...templateSettingsOf(run, seeing) },
    files.model,
    call.signal,
  )
  const episodes = await playIn(pool, scoringRequests(tasks, 0), { adapter: files.adapter, temperature: 0 }, call)
  const { tools } = pool.environment.traits
  if (isDownInScoring(episodes, tools)) throw environmentFailure(episodes, tools, 'of the tasks')
  return { ...measureEpisodes(episodes), rows: tasks.length, truncated: 0, dropped: data.dropped }
}
