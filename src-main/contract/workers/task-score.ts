import { z } from 'zod'
import type { CallMap } from '../protocol'
import { Score } from '../run'
import { trainerCalls } from './trainer'

/** The call that a trainer makes to its host at each evaluation, when the recipe has a `best_metric`. */
export const taskScoreCalls = {
  /** Scores weights on the run's task. `trained` is a new file, which the host deletes, or null for the run's start. */
  scoreTask: {
    input: z.object({ trained: trainerCalls.evaluate.input.shape.trained }),
    output: Score.pick({ metrics: true, intervals: true, scored_rows: true }),
  },
} satisfies CallMap
