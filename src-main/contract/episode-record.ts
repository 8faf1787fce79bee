/** Episodes as they are stored: what the app shows of them, and also the tokens that training needs. */
import type { Episode, ResetResult, Turn } from './agent'
import type { Message } from './dataset'
import type { Action } from './workers/sampler'

export interface TurnRecord extends Turn, Pick<Action, 'prompt' | 'unhinted' | 'tokens' | 'log_probabilities'> {
  /** The action as an assistant message. */
  said: Message
  /** The new conversation, when the environment replaced it after this turn by returning `messages`. */
  replaced: Message[] | null
}

export interface EpisodeRecord extends Episode {
  /** What the environment's `reset` returned. Null when the reset failed. */
  opening: ResetResult | null
  turns: TurnRecord[]
}
