/** Makes SFT demonstrations for an agent, by playing its tasks' known solutions against the real tools. */
import { ToolCall } from '../../contract/agent'
import type { ChatRow, Message, TaskRow } from '../../contract/dataset'
import type { EpisodeRecord } from '../../contract/episode-record'
import { WhetstoneError } from '../../contract/errors'
import { withPicturesInWords } from '../../contract/picture'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import type { Recipe } from '../../contract/recipe'
import { Random } from '../../formats/random'
import { EpisodeRunner } from '../../rl/common/episode-runner'
import { asChats } from '../../rl/common/transcripts'
import { EnvironmentProcess, startingProgress } from '../../rl/host/environment-process'
import { untilAborted } from '../../rl/host/rollout-pool'
import type { Context } from '../../runtime/context'
import { prepareTasks } from './tasks'

/** The sampler's fields of an `Action`, left empty because a solution's actions are scripted. */
const unsampled = { prompt: [], unhinted: null, tokens: [], log_probabilities: [], ended: true, fault: null }

/** Plays a task's known solution. Returns undefined when there is none, or when it does not end the episode. */
async function playSolution(environment: EnvironmentProcess, content: TaskRow): Promise<EpisodeRecord | undefined> {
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

/** So many abandoned solutions in a row show that the environment is down, and that the rest would fare no better. */
const MAX_ABANDONED_IN_A_ROW = 5

/** Plays solutions one after another, and keeps what explains those that earn nothing. */
export class SolutionPlayer {
  /** A sentence, with a leading space, on the latest solution that broke its own task's rules. Empty if none did. */
  fault = ''
  private failure: string | undefined
  private lostInARow = 0

  constructor(private readonly environment: EnvironmentProcess) {}

  get isDown(): boolean {
    return this.lostInARow >= MAX_ABANDONED_IN_A_ROW
  }

  async play(task: TaskRow, signal: AbortSignal): Promise<EpisodeRecord | undefined> {
    const episode = await untilAborted(playSolution(this.environment, task), signal)
    if (!episode) return undefined
    this.failure = episode.failure ?? this.failure
    this.lostInARow = episode.reward === null ? this.lostInARow + 1 : 0
    const reason = episode.turns.at(-1)?.reason
    if (reason && !episode.reward) this.fault = ` ${reason}`
    return episode
  }

  /** Throws the environment's own failure, if it made any episode be abandoned. */
  checkEnvironment(): void {
    if (this.failure !== undefined)
      throw new WhetstoneError('environment_failed', this.failure, 'Mend that, and try again.')
  }
}

/**
 * Puts words in the place of the pictures that MCP tools returned, if the model reads only text, as its episodes will.
 * The model is looked for only if there are any, since that may take a download.
 */
async function suitedTo(context: Context, learner: string | undefined, rows: ChatRow[], signal: AbortSignal) {
  const isShown = ({ role, pictures }: Message) => role === 'tool' && pictures !== undefined
  if (learner === undefined || !rows.some(({ messages }) => messages.some(isShown))) return rows
  if ((await context.resolveTarget(learner, signal)).model.mmproj) return rows
  const told = (message: Message): Message =>
    isShown(message) ? { role: 'tool', content: withPicturesInWords(message) } : message
  return rows.map((row) => ({ ...row, messages: row.messages.map(told) }))
}

/**
 * Plays solutions in a random order until `count` have earned a positive reward, and returns those as chat rows.
 * `learner` names the model or the run that will be trained on them, if the recipe has one yet.
 */
export async function demonstrate(
  context: Context,
  recipe: Recipe,
  { count, learner }: { count: number; learner: string | undefined },
  call: CallContext<Progress>,
): Promise<{ rows: ChatRow[]; fault: string; warnings: string[] }> {
  const prepared = await prepareTasks(context, recipe, call, { check: true })
  const tasks = prepared.tasks.filter(({ held_out }) => !held_out)
  call.report(startingProgress(recipe))
  await using environment = await EnvironmentProcess.open(context, recipe, call.signal, { sees: true })
  const player = new SolutionPlayer(environment)
  const demonstrations: ChatRow[][] = []
  for (const index of new Random(recipe.seed, 'warm start').permutation(tasks.length)) {
    call.report({
      label: 'Playing the solutions',
      done: demonstrations.length,
      total: Math.min(count, tasks.length),
      unit: 'rows',
    })
    const episode = await player.play(tasks[index]!.content, call.signal)
    if (player.isDown) break
    if (episode && (episode.reward ?? 0) > 0 && demonstrations.push(asChats(episode)) === count) break
  }
  if (player.isDown || demonstrations.length === 0) player.checkEnvironment()
  const rows = await suitedTo(
    context,
    recipe.environment === 'mcp' ? learner : undefined,
    demonstrations.flat(),
    call.signal,
  )
  return { rows, fault: player.fault, warnings: prepared.warnings }
}
