/** Episodes that are played outside a run, and are not stored. */
import { Episode, isTied, episodesInTrial } from '../../contract/agent'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import { templateSettingsOf } from '../../contract/template-settings'
import { samplerFiles } from '../../contract/workers/trainer'
import { measureEpisodes } from '../../metrics/measure'
import { scored } from '../../rl/common/advantages'
import { startingProgress } from '../../rl/host/environment-process'
import { measureHeldOutKl } from '../../rl/host/held-out-kl'
import { calledServer, environmentFailure, isDownInScoring, seemsDown } from '../../rl/host/outages'
import { RolloutPool } from '../../rl/host/rollout-pool'
import { groupRequests, scoringRollouts } from '../../rl/host/rollout-requests'
import type { Context } from '../../runtime/context'
import { runFiles } from '../../runtime/run-files'
import { scratchFolder } from '../../runtime/scratch'
import { requireMmproj } from '../models/resolve'
import { stageFor } from '../runs/prepare'
import { resolveRole, roleOfRun } from '../runs/roles'
import { teacherOfRun } from '../runs/teacher'
import type { Scoring } from '../scores/request'
import { pictureQuestionOf } from '../tasks/habits'
import { prepareAgent } from './prepare'
import { openRewardScorer } from './reward-scorer'
import { prepareTasks } from './tasks'
import { SolutionPlayer } from './warm-start'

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
  const requests = groupRequests([task], 1, { ...recipe, group_size: episodesInTrial(recipe) })
  const played = await pool.collect(requests, { adapter, temperature: recipe.temperature }, call)
  const { tools } = pool.environment.traits
  if (seemsDown(played, tools)) throw environmentFailure(played, tools, 'of the trial')
  await using rewards = await openRewardScorer(
    context,
    await resolveRole(context, recipe, 'reward_model', call),
    recipe,
  )
  // A run takes its scale from more replies than these, so its rewards differ by a shift and a factor.
  await rewards?.calibrate(played, call.signal)
  const episodes = (await rewards?.reward(played, call.signal)) ?? played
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

/** Plays the tasks as a run plays its held-out ones, and returns the mean metrics. */
export async function scoreOnTasks(
  context: Context,
  { recipe, model, run, trained }: Scoring,
  call: CallContext<Progress>,
) {
  const files = samplerFiles(model.path, trained)
  const pictureQuestion = await pictureQuestionOf(context, run)
  const { tasks, data } = await prepareTasks(context, recipe, call, { check: true, pictureQuestion })
  const seeing = data.pictures ? await requireMmproj(context, model, call) : model
  await using pool = await RolloutPool.open(
    context,
    { ...recipe, ...templateSettingsOf(run, seeing) },
    files.model,
    call.signal,
  )
  const { requests, temperature } = scoringRollouts(tasks, 0, recipe)
  const played = await pool.collect(requests, { adapter: files.adapter, temperature }, call)
  const { tools } = pool.environment.traits
  if (isDownInScoring(played, tools)) throw environmentFailure(played, tools, 'of the tasks')
  const counts = { rows: tasks.length, truncated: 0, dropped: data.dropped }

  await using rewards = await openRewardScorer(
    context,
    run && (await roleOfRun(context, run, 'reward_model', call)),
    recipe,
  )
  const teacher = run && (await teacherOfRun(context, run, call))
  if (!rewards && !teacher) return { ...measureEpisodes(played), ...counts }
  if (rewards) rewards.scale = run!.reward_scale
  const episodes = (await rewards?.reward(played, call.signal)) ?? played
  const stage = stageFor(recipe, seeing, runFiles(context.home, run!.run).folder, context.supervisor.threads)
  const divergence = await measureHeldOutKl(context, { ...stage, teacher, trained: trained! }, episodes, call.signal)
  return { ...measureEpisodes(episodes), ...divergence, ...counts }
}
