import type { Metric } from '../metric'

/** One value for each turn, so that a long episode weighs more than a short one. */
export const metric: Metric = (episodes) => episodes.flatMap(({ turns }) => turns.map(({ valid }) => Number(!valid)))
