/** The size of the llama.cpp context in which an agent's actions are sampled. */
import { MAX_SEQUENCES } from '../contract/workers/sampler'
import { layerTotal, type ModelSpec } from './model-spec'

/** llama.cpp allocates a recurrent state for every sequence, so fewer episodes run at once if those would take more. */
const STATE_BYTES = 2 ** 30
const MIN_EPISODES = 8
/** A run on bare prompts shares its memory with a reward model or a teacher, so it samples only a round at a time. */
const MAX_BARE_REPLIES = 16
/** The KV cache cells for replies. Long replies are sampled a few at a time, to keep the cache small beside the model. */
const MAX_REPLY_CELLS = 8192

/** How many episodes one sampler plays at once. */
export function episodesAtOnce(spec: ModelSpec, promptsOnly = false): number {
  const affordable = Math.floor(STATE_BYTES / (2 * 4 * layerTotal(spec, 'stateFloats')))
  return Math.max(MIN_EPISODES, Math.min(affordable, promptsOnly ? MAX_BARE_REPLIES : MAX_SEQUENCES))
}

/** Lengths are in tokens. Keys and values are held in f16, and recurrent states in f32. */
export function samplerSize(spec: ModelSpec, longestEpisode: number, longestReply: number, promptsOnly = false) {
  // One reply to a prompt leaves no earlier turns to keep.
  const [episodes, replies] = promptsOnly ? [1, MAX_BARE_REPLIES] : [2, MAX_SEQUENCES]
  const cells = episodes * longestEpisode + Math.min(replies * longestReply, MAX_REPLY_CELLS)
  const sequences = 2 * episodesAtOnce(spec, promptsOnly) + 1
  const bytes = 2 * cells * layerTotal(spec, 'cacheFloats') + 4 * sequences * layerTotal(spec, 'stateFloats')
  return { cells, sequences, bytes }
}
