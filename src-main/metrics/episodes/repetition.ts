import type { Metric } from '../metric'

/** The length of the runs of tokens that are compared, as in the seq-rep-4 of Welleck et al. (2019). */
const RUN_LENGTH = 4

function repeatedShare(tokens: number[]): number {
  const runs = tokens.slice(RUN_LENGTH - 1).map((_, start) => tokens.slice(start, start + RUN_LENGTH).join())
  return runs.length === 0 ? 0 : 1 - new Set(runs).size / runs.length
}

/** It applies to the last reply of each episode that a reward model scored. Tool calls repeat themselves by nature. */
export const metric: Metric = (episodes) =>
  episodes.flatMap(({ score, turns }) => (score === undefined ? [] : repeatedShare(turns.at(-1)!.tokens ?? [])))
