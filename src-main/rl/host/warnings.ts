/** Warnings about problems that do not stop an RL run. */
import type { EpisodeRecord } from '../../contract/episode-record'
import type { Measures, Step } from '../../contract/run'

/** The share of tied groups is averaged over this many rounds, since one unlucky round says little. */
const TIE_WINDOW_ROUNDS = 3
/** In nats per token, between the sampler's and the trainer's log-probabilities. Rounding alone gives up to 0.12. */
const MAX_MISMATCH = 0.25

/** Warns when most recent groups had tied rewards. `rounds` holds the metrics of every round so far. */
export function tieWarning(rounds: readonly Measures[], isLast: boolean): string | undefined {
  const recent = rounds.slice(-TIE_WINDOW_ROUNDS)
  const tied = recent.reduce((sum, measures) => sum + (measures.tied ?? 0), 0) / recent.length
  if (tied <= 0.5 || (recent.length < TIE_WINDOW_ROUNDS && !isLast)) return undefined
  return 'For a while most groups were tied: their episodes all got the same reward, which teaches nothing. If that lasts and the reward is low, give it an SFT warm start or easier tasks. If the reward is high, the tasks are too easy.'
}

export function abandonWarning(episodes: readonly EpisodeRecord[]): string | undefined {
  const failure = episodes.find((episode) => episode.failure !== null)?.failure
  return failure ? `Some episodes were abandoned, and count for nothing. The first: ${failure}` : undefined
}

/** Checks only the first step, when the sampler and the trainer have the same weights and so should agree. */
export function mismatchWarning({ step, mismatch = 0 }: Step): string | undefined {
  if (step > 1 || mismatch <= MAX_MISMATCH) return undefined
  return `The sampler and the trainer disagree about this model by ${mismatch.toFixed(2)} nats a token, so training may not work. Set \`sampler_weights\` to f16.`
}

/** Warns when most of the starting policy's replies reach the token limit, so that a reward model judges fragments. */
export function cutOffWarning(episodes: readonly EpisodeRecord[], maxNewTokens: number): string | undefined {
  const unended = episodes.filter(({ turns }) => turns.at(-1)?.cut_off).length / episodes.length
  if (unended <= 0.5) return undefined
  return `At the start, ${Math.round(100 * unended)}% of the replies were cut off at ${maxNewTokens} tokens, so the reward model judges unfinished text. Ask for a short reply in \`system\`, or raise \`max_new_tokens\`.`
}

/** `reason` says why the reward model could not read a reply, if that has happened. */
export function refusalWarning(reason: string | undefined): string | undefined {
  return reason && `The reward model could not read some replies, so they got a very low score. The first: ${reason}`
}
