/** Rows for `sft` that show an agent how its tasks are done, by playing their known solutions against the real tools. */
import { Attempt } from '../../agents/attempt'
import { asChats, type EpisodeRecord } from '../../agents/records'
import { ToolCall } from '../../contract/agent'
import type { ChatRow, TaskRow } from '../../contract/dataset'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import type { Recipe } from '../../contract/recipe'
import { Random } from '../../formats/random'
import type { Context } from '../context'
import { untilAborted } from './arena'
import { prepareTasks } from './tasks'
import { World } from './world'

const unsampled = { prompt: [], unhinted: null, tokens: [], log_probabilities: [], ended: true, fault: null }

/** Undefined when the environment knows no solution, or the solution does not end the episode. */
export async function playSolution(world: World, content: TaskRow): Promise<EpisodeRecord | undefined> {
  const slot = { task: 1, round: 0, attempt: 0, content, hint: undefined, draw: '' }
  const attempt = new Attempt(slot, { max_turns: Infinity, retries: 0 }, world.reset)
  await attempt.start()
  for (const { action, isCall } of attempt.record ? [] : await attempt.solution()) {
    if (!attempt.record)
      await attempt.take({ ...unsampled, text: action, call: isCall ? ToolCall.parse(JSON.parse(action)) : null }, 0)
  }
  await attempt.close()
  return attempt.record
}

export async function demonstrate(
  context: Context,
  recipe: Recipe,
  count: number,
  call: CallContext<Progress>,
): Promise<ChatRow[]> {
  const tasks = (await prepareTasks(context, recipe, call, { check: true })).tasks.filter(({ held_out }) => !held_out)
  await using world = await World.open(context, recipe, call.signal)
  const shown: ChatRow[][] = []
  for (const index of new Random(recipe.seed, 'warm start').permutation(tasks.length)) {
    call.report({
      label: 'Playing the solutions',
      done: shown.length,
      total: Math.min(count, tasks.length),
      unit: 'rows',
    })
    const episode = await untilAborted(playSolution(world, tasks[index]!.content), call.signal)
    if (episode && (episode.reward ?? 0) > 0 && shown.push(asChats(episode)) === count) break
  }
  return shown.flat()
}
