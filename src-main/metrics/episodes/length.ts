import type { Metric } from '../metric'

/** The tokens that the model wrote in all the turns of an episode. */
export const metric: Metric = (episodes) =>
  episodes.flatMap(({ reward, turns }) =>
    reward !== null && turns[0]?.tokens ? turns.reduce((sum, { tokens }) => sum + tokens!.length, 0) : [],
  )
