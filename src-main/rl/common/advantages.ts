/** Turns a group of episodes on one task into training samples, and computes the metrics of a round. */
import { differsEnough, type Episode, isTied } from '../../contract/agent'
import { methods, specOfKind } from '../../contract/methods'
import { comparesEpisodes } from '../../contract/methods/spec'
import type { Recipe } from '../../contract/recipe'
import type { Measures } from '../../contract/run'
import { mean, means, measureEpisodes } from '../../metrics/measure'

type Settings = Pick<Recipe, 'method' | 'advantage' | 'min_reward_gap' | 'pairs_per_task'>

/**
 * One episode with its advantage, or a chosen and a rejected episode. The samples of a group with tied rewards are
 * marked `dropped`: they are not trained on, but still take up their places in a batch.
 */
export interface Sample<EpisodeType extends Episode> {
  episodes: EpisodeType[]
  advantage: number
  dropped?: true
}

/** Returns the episodes that have a reward, which leaves out the abandoned ones. */
export const scored = <EpisodeType extends Episode>(episodes: readonly EpisodeType[]) =>
  episodes.filter(({ reward }) => reward !== null)
const rewardsOf = (episodes: readonly Episode[]) => scored(episodes).map(({ reward }) => reward!)

export function advantagesOf(rewards: readonly number[], kind: Recipe['advantage']): number[] {
  const centred = rewards.map((reward) => reward - mean(rewards))
  const scales = {
    mean: 1,
    zscore: 1 / (Math.sqrt(mean(centred.map((value) => value ** 2))) + 1e-5),
    leave_one_out: rewards.length / (rewards.length - 1),
  }
  return centred.map((value) => value * scales[kind])
}

/**
 * Picks up to `maxPairs` [chosen, rejected] pairs whose rewards differ by at least `minGap`. It prefers the episodes
 * that have been used least, and then the largest difference in reward. A chosen episode must have a valid turn.
 */
export function pairsOf<EpisodeType extends Episode>(
  group: readonly EpisodeType[],
  minGap: number,
  maxPairs: number,
): [EpisodeType, EpisodeType][] {
  const episodes = scored(group)
  const candidates = episodes
    .filter(({ turns }) => turns.some(({ valid }) => valid))
    .flatMap((better) => episodes.map((worse): [EpisodeType, EpisodeType] => [better, worse]))
    .filter(([better, worse]) => differsEnough(better.reward! - worse.reward!, minGap))
  const pairs: [EpisodeType, EpisodeType][] = []
  const uses = (pair: EpisodeType[]) => pairs.flat().filter((episode) => pair.includes(episode)).length
  const rewardGap = ([better, worse]: [EpisodeType, EpisodeType]) => better.reward! - worse.reward!
  while (pairs.length < maxPairs && candidates.length > 0) {
    const best = candidates.reduce((one, other) =>
      (uses(one) - uses(other) || rewardGap(other) - rewardGap(one)) > 0 ? other : one,
    )
    pairs.push(...candidates.splice(candidates.indexOf(best), 1))
  }
  return pairs
}

export function samplesOf<EpisodeType extends Episode>(
  group: readonly EpisodeType[],
  settings: Settings,
): Sample<EpisodeType>[] {
  const { method, advantage, min_reward_gap, pairs_per_task } = settings
  if (specOfKind('rl', method).samples === 'pairs')
    return pairsOf(group, min_reward_gap, pairs_per_task).map((episodes) => ({ episodes, advantage: 0 }))
  const rewards = rewardsOf(group)
  const episodes = scored(group)
  if (!comparesEpisodes(methods[method])) return episodes.map((episode) => ({ episodes: [episode], advantage: 0 }))
  if (isTied(rewards, min_reward_gap))
    return episodes.map((episode) => ({ episodes: [episode], advantage: 0, dropped: true }))
  return advantagesOf(rewards, advantage).map((value, index) => ({ episodes: [episodes[index]!], advantage: value }))
}

/** Returns a round's metrics. Staleness is measured from `version`, the version of the policy that trains on it. */
export function measureRound(groups: readonly Episode[][], version: number, settings: Settings): Measures {
  const compared = comparesEpisodes(methods[settings.method]) ? groups.map(rewardsOf) : []
  const tied = compared.flatMap((rewards) =>
    rewards.length > 0 ? Number(isTied(rewards, settings.min_reward_gap)) : [],
  )
  const staleness = groups.flat().flatMap(({ turns }) => turns.map(({ policy_version }) => version - policy_version))
  return { ...measureEpisodes(groups.flat()), ...means({ tied, staleness }) }
}
