/** The size of the llama.cpp context in which an agent's actions are sampled. */
import { cacheCells, MAX_SEQUENCES } from '../contract/workers/sampler'
import { layerTotal, type ModelSpec } from './model-spec'

/** llama.cpp allocates a recurrent state for every sequence, so fewer episodes run at once if those would take more. */
const STATE_BYTES = 2 ** 30
const MIN_EPISODES = 8

/** How many episodes one sampler plays at once. */
export function episodesAtOnce(spec: ModelSpec): number {
  const affordable = Math.floor(STATE_BYTES / (2 * 4 * layerTotal(spec, 'stateFloats')))
  return Math.max(MIN_EPISODES, Math.min(affordable, MAX_SEQUENCES))
}

/** Lengths are in tokens. Keys and values are held in f16, and recurrent states in f32. */
export function samplerSize(spec: ModelSpec, longestEpisode: number, longestReply: number) {
  const [cells, sequences] = [cacheCells(longestEpisode, longestReply), 2 * episodesAtOnce(spec) + 1]
  const bytes = 2 * cells * layerTotal(spec, 'cacheFloats') + 4 * sequences * layerTotal(spec, 'stateFloats')
  return { cells, sequences, bytes }
}
