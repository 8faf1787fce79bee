import type { Metric } from '../metric'

/** It applies to the episodes that a reward model scored, since only those are penalised for it. */
export const metric: Metric = (episodes) =>
  episodes.flatMap(({ score, turns }) => (score === undefined ? [] : Number(turns.at(-1)!.cut_off === true)))
