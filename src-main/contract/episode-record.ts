/** Episodes as they are stored: what the app shows of them, and also the tokens that training needs. */
import type { Episode, Opening, Turn } from './agent'
import type { Message } from './dataset'
import type { Action } from './workers/sampler'

export interface TurnRecord extends Turn, Pick<Action, 'prompt' | 'unhinted' | 'tokens' | 'log_probabilities'> {
  /** The action as a message of the conversation. */
  said: Message
  /** The conversation that the environment put in place of the one so far. */
  replaced: Message[] | null
}

export interface EpisodeRecord extends Episode {
  /** Null when the environment could not be reset. */
  opening: Opening | null
  turns: TurnRecord[]
}
