import type { Recipe } from '../contract/recipe'
import { Random } from '../formats/random'

export interface BatchSource<Batch> {
  steps: number
  /** The batch for a step, counted from 1. */
  batch(step: number): Batch | Promise<Batch>
}

type Order = Pick<Recipe, 'batch_size' | 'epochs' | 'max_steps' | 'shuffle' | 'seed'>

/** Reorders `shuffled` so that each class's examples are evenly spread. Classes of one size then take turns. */
function stratified(shuffled: Uint32Array, classes: ArrayLike<number>): Uint32Array {
  const groups = new Map<number, { start: number; members: number[] }>()
  shuffled.forEach((index, place) => {
    // Each class starts at its own point, or those with one example would all meet in one part of the epoch.
    const group = groups.get(classes[index]!) ?? { start: place / shuffled.length, members: [] }
    groups.set(classes[index]!, group)
    group.members.push(index)
  })
  const places = new Float64Array(shuffled.length)
  for (const { start, members } of groups.values())
    members.forEach((index, rank) => (places[index] = (start + rank) / members.length))
  return Uint32Array.from([...shuffled].sort((one, other) => places[one]! - places[other]!))
}

/**
 * Chooses the indices of the examples in each step's batch, out of `count` examples. A batch depends only on the seed
 * and the step number, so steps can be requested in any order, as a resumed run needs.
 */
export class Epochs implements BatchSource<number[]> {
  readonly steps: number
  readonly stepsInEpoch: number
  private cached: { epoch: number; permutation: Uint32Array } | undefined

  /** `classes` numbers each example's answer. Without it, a `stratified` order is an ordinary shuffle. */
  constructor(
    private readonly count: number,
    private readonly order: Order,
    private readonly classes?: ArrayLike<number>,
  ) {
    this.stepsInEpoch = Math.ceil(count / order.batch_size)
    this.steps = Math.min(this.stepsInEpoch * order.epochs, order.max_steps ?? Infinity)
  }

  batch(step: number): number[] {
    const { batch_size: size, shuffle } = this.order
    const epoch = Math.floor((step - 1) / this.stepsInEpoch)
    const stepInEpoch = (step - 1) % this.stepsInEpoch
    const start = size * (shuffle === 'batch' ? this.permutation(epoch, this.stepsInEpoch)[stepInEpoch]! : stepInEpoch)
    const indices = Array.from({ length: Math.min(size, this.count - start) }, (_, offset) => start + offset)
    const isMixed = shuffle === 'sample' || shuffle === 'stratified'
    return isMixed ? indices.map((index) => this.permutation(epoch, this.count)[index]!) : indices
  }

  private permutation(epoch: number, length: number): Uint32Array {
    if (this.cached?.epoch !== epoch) {
      const shuffled = new Random(this.order.seed, 'shuffle', epoch).permutation(length)
      this.cached = { epoch, permutation: this.classes ? stratified(shuffled, this.classes) : shuffled }
    }
    return this.cached.permutation
  }
}
