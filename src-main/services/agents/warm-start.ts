/** Makes SFT demonstrations for an agent, by playing its tasks' known solutions against the real tools. */
import { ToolCall } from '../../contract/agent'
import type { ChatRow, TaskRow } from '../../contract/dataset'
import type { EpisodeRecord } from '../../contract/episode-record'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import type { Recipe } from '../../contract/recipe'
import { Random } from '../../formats/random'
import { EpisodeRunner } from '../../rl/common/episode-runner'
import { asChats } from '../../rl/common/transcripts'
import { EnvironmentProcess } from '../../rl/host/environment-process'
import { untilAborted } from '../../rl/host/rollout-pool'
import type { Context } from '../../runtime/context'
import { prepareTasks } from './tasks'

/** The sampler's fields of an `Action`, left empty because a solution's actions are scripted. */
const unsampled = { prompt: [], unhinted: null, tokens: [], log_probabilities: [], ended: true, fault: null }

/** Plays a task's known solution. Returns undefined when there is none, or when it does not end the episode. */
export async function playSolution(
  environment: EnvironmentProcess,
  content: TaskRow,
): Promise<EpisodeRecord | undefined> {
  const request = { task: 1, round: 0, attempt: 0, content, hint: undefined, draw: '' }
  const runner = new EpisodeRunner(request, { max_turns: Infinity, retries: 0 }, environment.reset)
  await runner.start()
  for (const { action, isCall } of runner.record ? [] : await runner.solution()) {
    if (!runner.record)
      await runner.take({ ...unsampled, text: action, call: isCall ? ToolCall.parse(JSON.parse(action)) : null }, 0)
  }
  await runner.close()
  return runner.record
}

/** Plays solutions in a random order until `count` have earned a positive reward, and returns those as chat rows. */
export async function demonstrate(
  context: Context,
  recipe: Recipe,
  count: number,
  call: CallContext<Progress>,
): Promise<ChatRow[]> {
  const tasks = (await prepareTasks(context, recipe, call, { check: true })).tasks.filter(({ held_out }) => !held_out)
  await using environment = await EnvironmentProcess.open(context, recipe, call.signal)
  const demonstrations: ChatRow[][] = []
  for (const index of new Random(recipe.seed, 'warm start').permutation(tasks.length)) {
    call.report({
      label: 'Playing the solutions',
      done: demonstrations.length,
      total: Math.min(count, tasks.length),
      unit: 'rows',
    })
    const episode = await untilAborted(playSolution(environment, tasks[index]!.content), call.signal)
    if (episode && (episode.reward ?? 0) > 0 && demonstrations.push(asChats(episode)) === count) break
  }
  return demonstrations.flat()
}
