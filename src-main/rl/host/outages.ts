/**
 * Tells when a set of episodes shows that the environment has stopped working. Some may have a reward even then: an
 * agent that answers without a call never meets a dead server, and a wrong answer never reaches a dead judge.
 */
import { type ServedTool, ToolCall } from '../../contract/agent'
import { calledFunction } from '../../contract/dataset'
import type { EpisodeRecord, TurnRecord } from '../../contract/episode-record'
import { WhetstoneError } from '../../contract/errors'

type Episodes = readonly EpisodeRecord[]

export const abandoned = (episodes: Episodes) => episodes.filter(({ reward }) => reward === null)

function serverOf(turn: TurnRecord | undefined, tools: ServedTool[]): string | undefined {
  const call = turn?.said.tool_calls?.[0]
  if (!call) return undefined
  const { name } = ToolCall.parse(calledFunction(call))
  return tools.find((tool) => tool.name === name)?.server
}

/** Whether any of the episodes called a server's tool. */
export const calledServer = (episodes: Episodes, tools: ServedTool[]) =>
  episodes.some(({ turns }) => turns.some((turn) => serverOf(turn, tools) !== undefined))

/** Finds an episode that was abandoned in a call to a server that answered no call of any episode. */
function lostToSilentServer(episodes: Episodes, tools: ServedTool[]): EpisodeRecord | undefined {
  const answered = episodes.flatMap(({ turns }) => turns.filter(({ observation }) => observation !== null))
  const answering = new Set(answered.map((turn) => serverOf(turn, tools)))
  return abandoned(episodes).findLast(({ turns }) => {
    const server = serverOf(turns.at(-1), tools)
    return server !== undefined && !answering.has(server)
  })
}

/** Whether every episode was abandoned, or a server failed every call that was made to it. */
export function isDown(episodes: Episodes, tools: ServedTool[]): boolean {
  const lost = abandoned(episodes).length
  return lost > 0 && (lost === episodes.length || lostToSilentServer(episodes, tools) !== undefined)
}

/** So many lost tasks cannot all be a matter of one slow argument. */
const MIN_LOST_TASKS = 3

/** As `isDown`, for scoring, where each task is played once and nothing else is tried to rule the tasks out. */
export function isDownInScoring(episodes: Episodes, tools: ServedTool[]): boolean {
  return isDown(episodes, tools) && abandoned(episodes).length >= Math.min(MIN_LOST_TASKS, episodes.length)
}

/** Whether the environment is down, or failed outside a tool call, as a judge does, while no episode earned anything. */
export function seemsDown(episodes: Episodes, tools: ServedTool[]): boolean {
  // An episode that opened and has no turn had its prompt refused by the sampler, which is no fault of the environment.
  const hasFailedOutsideCall = abandoned(episodes).some(
    ({ opening, turns }) => (!opening || turns.length > 0) && !serverOf(turns.at(-1), tools),
  )
  const earnedNothing = episodes.every(({ reward, score = 0 }) => (reward ?? 0) <= score)
  return isDown(episodes, tools) || (hasFailedOutsideCall && earnedNothing)
}

/** The error for episodes that show an outage. `which` completes "Every episode …", as in "of round 3". */
export function environmentFailure(
  episodes: Episodes,
  tools: ServedTool[],
  which: string,
  hint = 'Mend that, and try again.',
): WhetstoneError {
  const lost = abandoned(episodes)
  const unanswered = lostToSilentServer(episodes, tools)
  const subject = unanswered
    ? `Every episode ${which} that called the server "${serverOf(unanswered.turns.at(-1), tools)}" was`
    : lost.length === episodes.length
      ? `Every episode ${which} was`
      : `${lost.length} of the ${episodes.length} episodes ${which} ${lost.length === 1 ? 'was' : 'were'}`
  return new WhetstoneError('environment_failed', `${subject} abandoned. ${(unanswered ?? lost.at(-1)!).failure}`, hint)
}
