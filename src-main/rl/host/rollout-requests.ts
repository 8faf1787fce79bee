import { isPromptsOnly } from '../../contract/environments'
import type { Recipe } from '../../contract/recipe'
import { columnOf } from '../../environments/task-columns'
import { Random } from '../../formats/random'
import type { StoredTask } from '../../store/tasks'
import type { RolloutRequest } from '../common/episode-runner'

/** A held-out score samples several replies to each bare prompt, up to a limit, when it has fewer prompts than this. */
const MIN_SCORED_REPLIES = 32
const MAX_REPLIES_PER_PROMPT = 8
/** So many replies place the mean of a reward model's scores to within an eighth of their standard deviation. */
const CALIBRATION_REPLIES = 64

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

/** Returns `attempts` requests for each task, with no hint. Their random streams depend only on `purpose` and their
 * order, so that every score of the same tasks draws the same numbers. */
function unhintedRequests(tasks: readonly StoredTask[], attempts: number, round: number, purpose: string) {
  return tasks.flatMap(({ task, content }, place) =>
    Array.from({ length: attempts }, (_, attempt): RolloutRequest => {
      return { task, content, round, attempt, hint: undefined, draw: `${purpose} ${place} attempt ${attempt}` }
    }),
  )
}

/**
 * Says how held-out tasks are played. A task of an environment is played once, greedily. Bare prompts are sampled as in
 * training, since an estimate of KL needs samples.
 */
export function scoringRollouts(tasks: readonly StoredTask[], step: number, { environment, temperature }: Recipe) {
  if (!isPromptsOnly(environment)) return { requests: unhintedRequests(tasks, 1, step, 'scoring'), temperature: 0 }
  const attempts = Math.min(Math.ceil(MIN_SCORED_REPLIES / tasks.length), MAX_REPLIES_PER_PROMPT)
  return { requests: unhintedRequests(tasks, attempts, step, 'scoring'), temperature }
}

/** The rollouts that show how a reward model scores the starting policy. They cover as many tasks as they can. */
export function calibrationRequests(tasks: readonly StoredTask[], seed: number): RolloutRequest[] {
  const order = new Random(seed, 'calibration').permutation(tasks.length).slice(0, CALIBRATION_REPLIES)
  const chosen = [...order].map((index) => tasks[index]!)
  return unhintedRequests(chosen, Math.floor(CALIBRATION_REPLIES / chosen.length), 0, 'calibration')
}
