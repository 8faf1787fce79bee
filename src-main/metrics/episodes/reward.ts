import type { Metric } from '../metric'

/** An abandoned episode has no reward, and is left out. */
export const metric: Metric = (episodes) => episodes.flatMap(({ reward }) => reward ?? [])
