import type { Episode } from '../contract/agent'

/** Gives the values whose mean is the metric. It gives none when the metric does not apply to these episodes. */
export type Metric = (episodes: readonly Episode[]) => number[]
