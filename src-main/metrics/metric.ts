import type { Episode } from '../contract/agent'

/** Returns the values whose mean is the metric, or an empty list if the metric does not apply to these episodes. */
export type Metric = (episodes: readonly Episode[]) => number[]
