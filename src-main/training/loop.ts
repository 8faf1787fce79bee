/** The one training loop. It knows nothing of tokens or models: only a source of batches, and a learner. */
import type { Step } from '../contract/run'
import type { BatchSource } from '../datasets/batches'
import { meansOf, type MetricSums } from './metric-sums'

/** Every trained value's gradient, as one flat vector. */
export interface Gradient {
  norm(): Promise<number>
  read(): Float32Array
  /** `change` alters the values in place, and must not keep them. */
  edit(change: (values: Float32Array) => Promise<void>): Promise<void>
}

export interface BatchStatistic {
  sum: number
  count: number
}

export interface Learner<Batch> {
  readonly gradient: Gradient
  /** Where a loss needs a mean over the whole step, a share's part of it. `accumulate` is then given the mean. */
  readonly batchStatistic?: ((batch: Batch, signal?: AbortSignal) => Promise<BatchStatistic>) | undefined
  /** Sets the gradient to that of the batch's summed loss. It changes no weight, so it is safe to cancel. */
  accumulate(batch: Batch, signal?: AbortSignal, batchMean?: number): Promise<MetricSums>
  /** Updates the weights by the gradient times `gradientScale`. */
  apply(learningRate: number, gradientScale: number): Promise<void>
  /** Writes into a folder all that it needs to go on exactly. */
  save(folder: string): Promise<void>
  load(folder: string): Promise<void>
}

export interface LoopOptions<Batch> {
  source: BatchSource<Batch>
  learner: Learner<Batch>
  /** How many steps have been taken already. */
  after?: number
  /** A longer gradient is clipped. */
  maxNorm: number
  /** The learning rate of a step. */
  rate: (step: number) => number
  signal?: AbortSignal
}

/** Takes each step and yields its figures. Between steps the weights are whole, also when cancelling throws. */
export async function* steps<Batch>(options: LoopOptions<Batch>): AsyncGenerator<Step> {
  const { source, learner, after = 0, maxNorm, rate, signal } = options
  for (let step = after + 1; step <= source.steps; step++) {
    signal?.throwIfAborted()
    const start = performance.now()
    const sums = await learner.accumulate(await source.batch(step), signal)
    const { loss, count, tokens } = sums
    // A step with nothing to learn from makes no update, since momentum alone would move the weights.
    const norm = count === 0 ? 0 : (await learner.gradient.norm()) / count
    const finite = Number.isFinite(loss) && Number.isFinite(norm)
    if (finite && count > 0) await learner.apply(rate(step), Math.min(1, maxNorm / norm) / count)

    yield {
      step,
      loss: finite ? loss / (count || 1) : null,
      grad_norm: finite ? norm : null,
      learning_rate: rate(step),
      tokens,
      seconds: (performance.now() - start) / 1000,
      ...(finite && meansOf(sums)),
    }
  }
}
