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
