import type { Metric } from '../metric'

export const metric: Metric = (episodes) => episodes.map(({ reward }) => Number(reward === null))
