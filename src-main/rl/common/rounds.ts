/**
 * A round rolls out a group of episodes for each of several tasks, and then trains on them for one or more steps. This
 * file picks each round's tasks and splits its samples into batches. The seed is the only source of randomness.
 */
import type { Episode } from '../../contract/agent'
import { specOfKind } from '../../contract/methods'
import type { Recipe } from '../../contract/recipe'
import { Epochs } from '../../datasets/batches'
import { Random } from '../../formats/random'
import { type Sample, samplesOf } from './advantages'

/**
 * The default tasks per round for a method that trains on pairs. A group gives up to `pairs_per_task`, and often none.
 */
const DEFAULT_PAIR_TASKS = 8

const trainsOnPairs = ({ method }: Recipe) => specOfKind('rl', method).samples === 'pairs'

export function tasksInRound(recipe: Recipe): number {
  return recipe.round_tasks ?? (trainsOnPairs(recipe) ? DEFAULT_PAIR_TASKS : recipe.batch_size / recipe.group_size)
}

/**
 * Returns the order of tasks, as `Epochs` in which a step is a round and a batch is that round's tasks. Every round has
 * at least one training step, so `max_steps` also bounds the number of rounds.
 */
export function orderOfTasks(tasks: number, recipe: Recipe): Epochs {
  return new Epochs(tasks, { ...recipe, batch_size: tasksInRound(recipe) })
}

/** Estimates the steps of a round before any has run, assuming that every group yields samples. */
export function expectedStepsPerRound(recipe: Recipe): number {
  const samples = tasksInRound(recipe) * (trainsOnPairs(recipe) ? recipe.pairs_per_task / 2 : recipe.group_size)
  return recipe.round_epochs * Math.ceil(samples / recipe.batch_size)
}

/** Whether an episode is within the staleness limit, so that the policy of `version` may train on it. */
export function isWithinStaleness(episode: Episode, version: number, { mode, max_staleness }: Recipe): boolean {
  return episode.turns.every(({ policy_version }) => version - policy_version <= (mode === 'sync' ? 0 : max_staleness))
}

/**
 * Splits a round's samples into batches. There is always at least one, which may be empty. A group's samples stay
 * adjacent, so that their shared prompt is computed once.
 */
export function batchesOfRound<EpisodeType extends Episode>(
  groups: readonly EpisodeType[][],
  round: number,
  recipe: Recipe,
): Sample<EpisodeType>[][] {
  const { batch_size, round_epochs, seed, shuffle } = recipe
  const samplesByGroup = groups.map((group) => samplesOf(group, recipe))
  const batches = Array.from({ length: round_epochs }, (_, epoch) => {
    const order =
      shuffle === 'none'
        ? samplesByGroup.keys()
        : new Random(seed, `round ${round}`, epoch).permutation(samplesByGroup.length)
    const samples = [...order].flatMap((index) => samplesByGroup[index]!)
    const count = Math.ceil(samples.length / batch_size)
    return Array.from({ length: count }, (_, index) => samples.slice(index * batch_size, (index + 1) * batch_size))
  }).flat()
  return batches.length > 0 ? batches : [[]]
}
