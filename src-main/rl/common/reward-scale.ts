/** Turns a reward model's raw scores into rewards. */
import type { EpisodeRecord } from '../../contract/episode-record'
import type { Recipe } from '../../contract/recipe'
import type { RewardScale } from '../../contract/reward-model'
import { mean } from '../../metrics/measure'

export type RewardSettings = Pick<Recipe, 'reward_model_weight' | 'missing_eos_penalty'>

/** Scores that differ by less than this differ only by rounding, which scaling would magnify into a signal. */
const MIN_DEVIATION = 1e-3
/** The score of a reply that the reward model cannot read, in standard deviations. It must never be worth aiming for. */
const UNREADABLE_SCORE = -3

export function scaleOf(scores: readonly number[]): RewardScale {
  const centre = mean(scores)
  const deviation = Math.sqrt(mean(scores.map((score) => (score - centre) ** 2)))
  return { mean: centre, deviation: deviation < MIN_DEVIATION ? 1 : deviation }
}

/**
 * Adds a raw score, once it is shifted and scaled, to the reward of an episode and to that of its last turn. `raw` is
 * undefined if the reward model could not read the reply.
 */
export function withScore(
  episode: EpisodeRecord,
  raw: number | undefined,
  scale: RewardScale,
  { reward_model_weight, missing_eos_penalty }: RewardSettings,
): EpisodeRecord {
  const score = reward_model_weight * (raw === undefined ? UNREADABLE_SCORE : (raw - scale.mean) / scale.deviation)
  const last = episode.turns.at(-1)!
  const earned = score - (last.cut_off ? missing_eos_penalty : 0)
  const turns = episode.turns.with(-1, { ...last, reward: last.reward + earned })
  return { ...episode, score, reward: episode.reward! + earned, turns }
}
