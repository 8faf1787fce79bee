import type { EpisodeRecord } from '../../contract/episode-record'
import { WhetstoneError } from '../../contract/errors'
import type { Recipe } from '../../contract/recipe'
import { columnOf } from '../../environments/task-columns'
import type { StoredTask } from '../../store/tasks'
import type { RolloutRequest } from '../common/episode-runner'

/** Returns `group_size` requests for each task. The first `hint_share` of each group are given the task's hint. */
export function groupRequests(
  tasks: readonly StoredTask[],
  round: number,
  { group_size, hint_share }: Recipe,
): RolloutRequest[] {
  return tasks.flatMap(({ task, content }) =>
    Array.from({ length: group_size }, (_, attempt) => {
      const hint = columnOf(content, 'hint')
      const isHinted =
        (typeof hint === 'string' || typeof hint === 'number') && attempt < Math.round(hint_share * group_size)
      const draw = `round ${round} task ${task} attempt ${attempt}`
      return { task, content, round, attempt, draw, hint: (isHinted && String(hint).trim()) || undefined }
    }),
  )
}

/** One episode for each task, with no hint. */
export function scoringRequests(tasks: readonly StoredTask[], step: number): RolloutRequest[] {
  return tasks.map(({ task, content }) => ({
    task,
    content,
    round: step,
    attempt: 0,
    hint: undefined,
    draw: 'scoring',
  }))
}

export const allAbandoned = (episodes: readonly EpisodeRecord[]) => episodes.every(({ reward }) => reward === null)

/** The error for episodes that were all abandoned. `which` completes "Every episode …", as in "of the last rounds". */
export function environmentFailure(episodes: readonly EpisodeRecord[], which: string): WhetstoneError {
  const hint = 'Mend that, and try again. `whetstone train --try` plays a few episodes.'
  return new WhetstoneError(
    'environment_failed',
    `Every episode ${which} was abandoned. ${episodes.at(-1)!.failure}`,
    hint,
  )
}
