import type { AgentBatch, Experience } from '../../contract/workers/trainer'
import type { Policy } from '../../training/policy'
import { episodeRows } from './episode-rows'
import { predictAll } from './objectives/grpo'

/** Returns the experiences with the teacher's log-probability of each token that the student wrote. */
export async function scoredByTeacher(teacher: Policy, experiences: readonly Experience[], signal?: AbortSignal) {
  const rows = episodeRows(experiences)
  const predicted = await teacher.retryOnOutOfMemory(() => predictAll(teacher, rows, signal))
  return experiences.map(({ episodes, ...rest }, index): Experience => {
    const remaining = predicted.get(rows[index]!)!
    return {
      ...rest,
      episodes: episodes.map((turns) =>
        turns.map((turn) => ({ ...turn, taught: remaining.splice(0, turn.tokens.length) })),
      ),
    }
  })
}

/**
 * Has the teacher score a batch before it is shared out, so that the other ranks need no teacher. The episodes' own
 * reward is always 0, so it gives way to the one that the objective reports.
 */
export async function taughtBatch(teacher: Policy, batch: AgentBatch, signal: AbortSignal): Promise<AgentBatch> {
  const { reward: _, ...measures } = batch.measures
  return { ...batch, measures, experiences: await scoredByTeacher(teacher, batch.experiences, signal) }
}
