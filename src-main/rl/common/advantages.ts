/** What a group of episodes teaches, and what a round of them measures. */
import { differsEnough, type Episode, isTied } from '../../contract/agent'
import { specOfKind } from '../../contract/methods'
import type { Recipe } from '../../contract/recipe'
import type { Measures } from '../../contract/run'
import { mean, means, measureEpisodes } from '../../metrics/measure'

type Settings = Pick<Recipe, 'method' | 'advantage' | 'min_reward_gap' | 'pairs_per_task'>

/** One episode with its advantage, or a better and a worse one. A tied group's are `dropped`, but still fill a batch. */
export interface Sample<Played extends Episode> {
  episodes: Played[]
  advantage: number
  dropped?: true
}

export const scored = <Played extends Episode>(episodes: readonly Played[]) =>
  episodes.filter(({ reward }) => reward !== null)
const rewardsOf = (episodes: readonly Episode[]) => scored(episodes).map(({ reward }) => reward!)

export function advantagesOf(rewards: readonly number[], kind: Recipe['advantage']): number[] {
  const centred = rewards.map((reward) => reward - mean(rewards))
  const scales = {
    mean: 1,
    zscore: 1 / (Math.sqrt(mean(centred.map((gap) => gap ** 2))) + 1e-5),
    leave_one_out: rewards.length / (rewards.length - 1),
  }
  return centred.map((gap) => gap * scales[kind])
}

/** The widest gaps, spread over as many episodes as there are. */
export function pairsOf<Played extends Episode>(
  group: readonly Played[],
  gap: number,
  most: number,
): [Played, Played][] {
  const episodes = scored(group)
  const left = episodes
    .filter(({ turns }) => turns.some(({ valid }) => valid))
    .flatMap((better) => episodes.map((worse): [Played, Played] => [better, worse]))
    .filter(([better, worse]) => differsEnough(better.reward! - worse.reward!, gap))
  const pairs: [Played, Played][] = []
  const uses = (pair: Played[]) => pairs.flat().filter((episode) => pair.includes(episode)).length
  const width = ([better, worse]: [Played, Played]) => better.reward! - worse.reward!
  while (pairs.length < most && left.length > 0) {
    const best = left.reduce((one, other) => ((uses(one) - uses(other) || width(other) - width(one)) > 0 ? other : one))
    pairs.push(...left.splice(left.indexOf(best), 1))
  }
  return pairs
}

export function samplesOf<Played extends Episode>(group: readonly Played[], settings: Settings): Sample<Played>[] {
  const { method, advantage, min_reward_gap, pairs_per_task } = settings
  if (specOfKind('rl', method).samples === 'pairs')
    return pairsOf(group, min_reward_gap, pairs_per_task).map((episodes) => ({ episodes, advantage: 0 }))
  const rewards = rewardsOf(group)
  const episodes = scored(group)
  if (isTied(rewards, min_reward_gap))
    return episodes.map((episode) => ({ episodes: [episode], advantage: 0, dropped: true }))
  return advantagesOf(rewards, advantage).map((value, index) => ({ episodes: [episodes[index]!], advantage: value }))
}

/** `version` is that of the policy that trains on them. */
export function measureRound(groups: readonly Episode[][], version: number, gap: number): Measures {
  const tied = groups.map(rewardsOf).flatMap((rewards) => (rewards.length > 0 ? Number(isTied(rewards, gap)) : []))
  const staleness = groups.flat().flatMap(({ turns }) => turns.map(({ policy_version }) => version - policy_version))
  return { ...measureEpisodes(groups.flat()), ...means({ tied, staleness }) }
}
