/** The one training loop. It knows nothing of tokens or models: only a source of batches, and a learner. */
import { WhetstoneError } from '../contract/errors'
import type { Step } from '../contract/run'
import type { BatchSource } from './batches'

/** Sums over one step's examples. */
export interface Tally {
  loss: number
  /** What the loss and its gradient are divided by, such as the number of trained tokens. */
  count: number
  tokens: number
}

/** Every trained value's gradient, as one flat vector. */
export interface Gradient {
  norm(): Promise<number>
  read(): Float32Array
  write(values: Float32Array): void
}

export interface Learner<Batch> {
  readonly gradient: Gradient
  /** Sets the gradient to that of the batch's summed loss. It changes no weight, so it is safe to cancel. */
  accumulate(batch: Batch, signal?: AbortSignal): Promise<Tally>
  /** Updates the weights by the gradient times `gradientScale`. */
  apply(learningRate: number, gradientScale: number): Promise<void>
}

export interface LoopOptions<Batch> {
  source: BatchSource<Batch>
  learner: Learner<Batch>
  /** The learning rate of a step. */
  rate: (step: number) => number
  /** Adds the gradients and tallies of other learners to this one's, before clipping. */
  combine?: (gradient: Gradient, tally: Tally) => Promise<Tally>
  signal?: AbortSignal
}

const MOST_NORM = 1
const MOST_SKIPS_IN_A_ROW = 3

/** Takes each step and yields its figures. Between steps the weights are whole, also when cancelling throws. */
export async function* steps<Batch>({
  source,
  learner,
  rate,
  combine,
  signal,
}: LoopOptions<Batch>): AsyncGenerator<Step> {
  let skips = 0
  for (let step = 1; step <= source.steps; step++) {
    signal?.throwIfAborted()
    const start = performance.now()
    const own = await learner.accumulate(await source.batch(step), signal)
    const { loss, count, tokens } = combine ? await combine(learner.gradient, own) : own
    const norm = (await learner.gradient.norm()) / count
    const finite = Number.isFinite(loss) && Number.isFinite(norm)
    if (finite) await learner.apply(rate(step), Math.min(1, MOST_NORM / norm) / count)

    yield {
      step,
      loss: finite ? loss / count : null,
      grad_norm: finite ? norm : null,
      learning_rate: rate(step),
      tokens,
      seconds: (performance.now() - start) / 1000,
    }
    skips = finite ? 0 : skips + 1
    if (skips === Math.min(MOST_SKIPS_IN_A_ROW, source.steps)) {
      throw new WhetstoneError(
        'diverged',
        `Training stopped at step ${step}, because its loss or gradient is no longer a finite number.`,
        'Train again with a lower learning rate. If it happens from the first step, the model file is damaged.',
      )
    }
  }
}
