/** The training loop of every kind of run. It sees only a batch source and a learner, never tokens or models. */
import type { Step } from '../contract/run'
import type { BatchSource } from '../datasets/batches'
import { meansOf, type MetricSums } from './metric-sums'

/** The gradient of all trainable parameters, as one flat vector. */
export interface Gradient {
  norm(): Promise<number>
  read(): Float32Array
  /** Lets `change` modify the gradient in place, whole or part by part. It must not keep an array after it returns. */
  edit(change: (values: Float32Array) => Promise<void>): Promise<void>
}

/** Named sums over a batch's rows, which add up across ranks. */
export type BatchTotals = Record<string, number>

/** A model with its loss and optimizer, as the loop sees it. */
export interface Learner<Batch> {
  readonly gradient: Gradient
  /**
   * Returns this rank's sums for a batch-wide statistic, such as KTO's KL estimate or the variance of PPO's advantages.
   * The sums over all ranks are then passed to `accumulate` as `totals`.
   */
  readonly batchStatistic?: ((batch: Batch, signal?: AbortSignal) => Promise<BatchTotals>) | undefined
  /** Sets the gradient to that of the batch's summed loss. It changes no weight, so it is safe to cancel. */
  accumulate(batch: Batch, signal?: AbortSignal, totals?: BatchTotals): Promise<MetricSums>
  /** Updates the weights by the gradient times `gradientScale`. */
  apply(learningRate: number, gradientScale: number): Promise<void>
  /** Writes everything that is needed to resume bit for bit into `folder`. */
  save(folder: string): Promise<void>
  load(folder: string): Promise<void>
}

export interface LoopOptions<Batch> {
  source: BatchSource<Batch>
  learner: Learner<Batch>
  /** How many steps have been taken already. */
  after?: number
  /** The gradient is clipped to this L2 norm. */
  maxNorm: number
  /** The learning rate of a step. */
  rate: (step: number) => number
  signal?: AbortSignal
}

/**
 * Runs the training steps and yields each one's metrics. The weights are never left half updated, even when
 * cancellation throws.
 */
export async function* steps<Batch>(options: LoopOptions<Batch>): AsyncGenerator<Step> {
  const { source, learner, after = 0, maxNorm, rate, signal } = options
  for (let step = after + 1; step <= source.steps; step++) {
    signal?.throwIfAborted()
    const start = performance.now()
    const sums = await learner.accumulate(await source.batch(step), signal)
    const { loss, count, tokens } = sums
    // A step with nothing to train on skips the update, since momentum alone would still move the weights.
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
