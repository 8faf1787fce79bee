/** Episodes that are played outside a run, and are not stored. */
import type { Slot } from '../../agents/attempt'
import { measureEpisodes, scored } from '../../agents/lessons'
import type { EpisodeRecord } from '../../agents/records'
import { Episode, isTied } from '../../contract/agent'
import { WhetstoneError } from '../../contract/errors'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import type { Recipe } from '../../contract/recipe'
import type { Context } from '../context'
import { scratchFolder } from '../scratch'
import { prepareLanguage, stageFor } from '../runs/prepare'
import { Arena } from './arena'
import { allAbandoned, environmentFailure, groupSlots, scoringSlots } from './slots'
import { prepareTasks } from './tasks'

/** Paths of GGUF files. */
type Files = { model: string; adapter: string | null }

export async function playAlone(
  context: Context,
  recipe: Recipe,
  { model, adapter }: Files,
  slots: Slot[],
  { signal, report }: CallContext<Progress>,
): Promise<EpisodeRecord[]> {
  const episodes: EpisodeRecord[] = []
  const onEnded = (ended: EpisodeRecord[]) =>
    report({ label: 'Playing episodes', done: episodes.push(...ended), total: slots.length, unit: 'rows' })
  onEnded([])
  await using arena = await Arena.open(context, recipe, model, signal)
  await arena.play(slots, { policy: () => ({ adapter, version: 0 }), temperature: recipe.temperature, signal, onEnded })
  if (allAbandoned(episodes)) throw environmentFailure(episodes, 'that was tried')
  return episodes.sort((one, other) => one.task - other.task || one.attempt - other.attempt)
}

export function notForAgents(): WhetstoneError {
  return new WhetstoneError('bad_recipe', 'The recipe does not train an agent.', 'Set `method` to grpo or agent_dpo.')
}

export async function tryEpisodes(
  context: Context,
  fields: Record<string, unknown>,
  call: CallContext<Progress>,
  place: number,
) {
  await using folder = await scratchFolder(context.home)
  const { recipe, model, tasks } = await prepareLanguage(context, fields, folder.path, call, 'run')
  if (!tasks) throw notForAgents()
  const trained = tasks.filter(({ held_out }) => !held_out)
  const task = trained[Math.floor(place * trained.length)]!
  const files = { model: model.path, adapter: stageFor(recipe, model, folder.path, 1).start }
  const episodes = await playAlone(context, recipe, files, groupSlots([task], 1, recipe), call)
  const tied = isTied(
    scored(episodes).map(({ reward }) => reward!),
    recipe.min_reward_gap,
  )
  return { task: task.content, episodes: episodes.map((episode) => Episode.parse(episode)), tied }
}

export async function scoreOnTasks(context: Context, recipe: Recipe, files: Files, call: CallContext<Progress>) {
  const { tasks, data } = await prepareTasks(context, recipe, call, { check: true })
  const episodes = await playAlone(context, { ...recipe, temperature: 0 }, files, scoringSlots(tasks, 0), call)
  return { ...measureEpisodes(episodes), rows: tasks.length, truncated: 0, dropped: data.dropped }
}
