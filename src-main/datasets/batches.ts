import type { Recipe } from '../contract/recipe'
import { Random } from '../formats/random'

export interface BatchSource<Batch> {
  steps: number
  /** The batch for a step, counted from 1. */
  batch(step: number): Batch | Promise<Batch>
}

type Order = Pick<Recipe, 'batch_size' | 'epochs' | 'max_steps' | 'shuffle' | 'seed'>

/**
 * Chooses the indices of the examples in each step's batch, out of `count` examples. A batch depends only on the seed
 * and the step number, so steps can be requested in any order, as a resumed run needs.
 */
export class Epochs implements BatchSource<number[]> {
  readonly steps: number
  readonly stepsInEpoch: number
  private cached: { epoch: number; permutation: Uint32Array } | undefined

  constructor(
    private readonly count: number,
    private readonly order: Order,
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
    return shuffle === 'sample' ? indices.map((index) => this.permutation(epoch, this.count)[index]!) : indices
  }

  private permutation(epoch: number, length: number): Uint32Array {
    if (this.cached?.epoch !== epoch) {
      this.cached = { epoch, permutation: new Random(this.order.seed, 'shuffle', epoch).permutation(length) }
    }
    return this.cached.permutation
  }
}
