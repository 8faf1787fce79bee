import type { Metric } from '../metric'

/** Only some environments report success. In those, an episode with no valid action has no value, and counts as 0. */
export const metric: Metric = (episodes) => {
  const isReported = episodes.some(({ success }) => success !== null)
  return isReported ? episodes.filter(({ reward }) => reward !== null).map(({ success }) => success ?? 0) : []
}
