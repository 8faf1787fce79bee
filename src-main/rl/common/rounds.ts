/** Which tasks each round plays, and how its episodes are dealt into steps. Both depend on the seed and on nothing else. */
import type { Episode } from '../../contract/agent'
import { specOfKind } from '../../contract/methods'
import type { Recipe } from '../../contract/recipe'
import { Epochs } from '../../datasets/batches'
import { Random } from '../../formats/random'
import { type Sample, samplesOf } from './advantages'

/** A group gives up to `pairs_per_task` pairs, and often none. */
const DPO_TASKS = 8

const trainsOnPairs = ({ method }: Recipe) => specOfKind('rl', method).samples === 'pairs'

export function tasksInRound(recipe: Recipe): number {
  return recipe.round_tasks ?? (trainsOnPairs(recipe) ? DPO_TASKS : recipe.batch_size / recipe.group_size)
}

/** Its steps are rounds, and its batches are tasks. No round has fewer than one step, so `max_steps` bounds them too. */
export function orderOfTasks(tasks: number, recipe: Recipe): Epochs {
  return new Epochs(tasks, { ...recipe, batch_size: tasksInRound(recipe) })
}

/** The steps of a first round in which every group teaches something. */
export function usualSteps(recipe: Recipe): number {
  const samples = tasksInRound(recipe) * (trainsOnPairs(recipe) ? recipe.pairs_per_task / 2 : recipe.group_size)
  return recipe.round_epochs * Math.ceil(samples / recipe.batch_size)
}

/** Whether a round's groups may be trained on by the policy of `version`. */
export function freshEnough(episode: Episode, version: number, { mode, max_staleness }: Recipe): boolean {
  return episode.turns.every(({ policy_version }) => version - policy_version <= (mode === 'sync' ? 0 : max_staleness))
}

/** The batches of a round, of which there is at least one. A group stays together, so that its prompt is computed once. */
export function deal<Played extends Episode>(
  groups: readonly Played[][],
  round: number,
  recipe: Recipe,
): Sample<Played>[][] {
  const { batch_size, round_epochs, seed, shuffle } = recipe
  const taught = groups.map((group) => samplesOf(group, recipe))
  const batches = Array.from({ length: round_epochs }, (_, epoch) => {
    const order =
      shuffle === 'none' ? taught.keys() : new Random(seed, `round ${round}`, epoch).permutation(taught.length)
    const samples = [...order].flatMap((index) => taught[index]!)
    const count = Math.ceil(samples.length / batch_size)
    return Array.from({ length: count }, (_, index) => samples.slice(index * batch_size, (index + 1) * batch_size))
  }).flat()
  return batches.length > 0 ? batches : [[]]
}
