/** What goes wrong with an agent's run without stopping it. */
import type { EpisodeRecord } from '../../contract/episode-record'
import type { Measures, Step } from '../../contract/run'

/** One unlucky round says little. */
const ROUNDS_TO_JUDGE = 3
/** Rounding alone has given up to 0.12. */
const MAX_MISMATCH = 0.25

/** `rounds` are the measures of each so far. */
export function tieWarning(rounds: readonly Measures[], isLast: boolean): string | undefined {
  const recent = rounds.slice(-ROUNDS_TO_JUDGE)
  const tied = recent.reduce((sum, measures) => sum + (measures.tied ?? 0), 0) / recent.length
  if (tied <= 0.5 || (recent.length < ROUNDS_TO_JUDGE && !isLast)) return undefined
  return 'For a while most groups were tied: their episodes all got the same reward, which teaches nothing. If that lasts and the reward is low, give it an SFT warm start or easier tasks. If the reward is high, the tasks are too easy.'
}

export function abandonWarning(episodes: readonly EpisodeRecord[]): string | undefined {
  const failure = episodes.find((episode) => episode.failure !== null)?.failure
  return failure ? `Some episodes were abandoned, and count for nothing. The first: ${failure}` : undefined
}

/** At the first step the sampler and the trainer have the same weights. */
export function mismatchWarning({ step, mismatch = 0 }: Step): string | undefined {
  if (step > 1 || mismatch <= MAX_MISMATCH) return undefined
  return `The sampler and the trainer disagree about this model by ${mismatch.toFixed(2)} nats a token, so training may not work. Set \`sampler_weights\` to f16.`
}
