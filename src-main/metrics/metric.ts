import type { Episode, Turn } from '../contract/agent'

/** An episode as it was played, when its turns have their tokens, or as it is shown, when they do not. */
export type MeasuredEpisode = Omit<Episode, 'turns'> & { turns: (Turn & { tokens?: number[] })[] }

/** Returns the values whose mean is the metric, or an empty list if the metric does not apply to these episodes. */
export type Metric = (episodes: readonly MeasuredEpisode[]) => number[]
