import { Random } from '../../formats/random'
import { rowsToHoldOut } from '../held-out'

/** The rows that have one prompt. `labels` has an entry for each row. */
interface Group {
  key: number
  labels: number[]
}

/** Gathers the rows by their keys. The order of the result does not depend on the order of the rows. */
function groupsOf(keys: number[], labels: number[]): Group[] {
  const groups: Group[] = []
  const order = Uint32Array.from(keys.keys()).sort((a, b) => keys[a]! - keys[b]! || labels[a]! - labels[b]!)
  for (const row of order) {
    if (groups.at(-1)?.key === keys[row]) groups.at(-1)!.labels.push(labels[row]!)
    else groups.push({ key: keys[row]!, labels: [labels[row]!] })
  }
  return groups
}

/**
 * Chooses the prompts to hold out so that each label gives its share of the rows, and keeps at least one for training.
 * Row `i` has the prompt `keys[i]` and the label `names[numbers[i]]`. Rows with the same prompt stay together.
 */
export function chooseByClass(
  keys: number[],
  numbers: number[],
  names: string[],
  fraction: number,
  seed: number,
): Set<number> {
  const chosen = new Set<number>()
  const wanted = rowsToHoldOut(keys.length, fraction)
  if (wanted === 0) return chosen

  const sorted = new Map(names.toSorted().map((name, rank) => [name, rank]))
  const labels = numbers.map((number) => sorted.get(names[number]!)!)
  const sizes = names.map(() => 0)
  for (const label of labels) sizes[label]!++

  // This is systematic sampling. Each label's shuffled groups are spread evenly from 0 to 1, from a random offset, so
  // any first part of the merged queue has each label's share, to within a row.
  const random = new Random(seed, 'held-out by class')
  const groups = groupsOf(keys, labels)
  const passed = names.map(() => random.next())
  const queue = Array.from(random.permutation(groups.length), (index) => {
    const group = groups[index]!
    const label = group.labels[0]!
    const position = passed[label]! / sizes[label]!
    passed[label]! += group.labels.length
    return { group, position }
  }).sort((one, other) => one.position - other.position)

  const left = [...sizes]
  /** Holds a group out, unless a label would be left with no training row. */
  function take({ key, labels }: Group): boolean {
    for (const label of labels) left[label]!--
    if (labels.every((label) => left[label]! > 0)) return Boolean(chosen.add(key))
    for (const label of labels) left[label]!++
    return false
  }
  let remaining = wanted
  for (const { group } of queue) if (group.labels.length <= remaining && take(group)) remaining -= group.labels.length
  if (chosen.size > 0) return chosen

  // No group is small enough. Take the smallest that can be spared, unless it is over half of the data.
  const bySize = queue.map(({ group }) => group).sort((one, other) => one.labels.length - other.labels.length)
  for (const group of bySize) if (group.labels.length > keys.length / 2 || take(group)) break
  return chosen
}
