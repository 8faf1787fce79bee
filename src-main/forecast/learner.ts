import { join } from 'node:path'
import { FORECASTER_FILE, TRAINING_FILE } from '../contract/checkpoint'
import type { Recipe } from '../contract/recipe'
import { readGguf } from '../formats/gguf'
import { Graph } from '../tensor/graph'
import { evenRanges } from '../tensor/ranges'
import { type AdamSettings, AdamW } from '../training/adamw'
import { gradientOf } from '../training/gradient'
import type { Gradient, Learner } from '../training/loop'
import { emptySums, type MetricSums } from '../training/metric-sums'
import type { Forecaster } from './forecaster'
import { type Frames, windowAt } from './windows'

/**
 * Trains a forecaster in the shared training loop. A batch is a list of the frame indices at which its windows start.
 * In the returned sums, `count` is the number of target values and `tokens` is the number of windows.
 */
export class ForecastLearner implements Learner<number[]>, Disposable {
  readonly gradient: Gradient
  readonly pass: ReturnType<Forecaster['planPass']>
  private readonly optimizer: AdamW

  constructor(
    private readonly model: Forecaster,
    private readonly frames: Frames,
    private readonly recipe: AdamSettings & Pick<Recipe, 'rollout_steps' | 'micro_batch_size'>,
  ) {
    this.gradient = gradientOf(model.parameters)
    this.optimizer = new AdamW(model.parameters, recipe)
    const { windows, segmentSteps } = model.planPass(recipe.rollout_steps)
    this.pass = { windows: Math.min(windows, recipe.micro_batch_size ?? Infinity), segmentSteps }
  }

  async accumulate(starts: number[], signal?: AbortSignal): Promise<MetricSums> {
    this.model.parameters.gradients.clear()
    const sums = { ...emptySums(), tokens: starts.length }
    for (const { start, length } of evenRanges(starts.length, this.pass.windows)) {
      using graph = this.graphFor(starts.slice(start, start + length), sums)
      await graph.run(signal)
    }
    return sums
  }

  apply(learningRate: number, gradientScale: number): Promise<void> {
    return this.optimizer.step(learningRate, gradientScale)
  }

  async save(folder: string): Promise<void> {
    await this.model.save(join(folder, FORECASTER_FILE))
    await this.optimizer.save(join(folder, TRAINING_FILE))
  }

  async load(folder: string): Promise<void> {
    await this.model.load(join(folder, FORECASTER_FILE))
    await this.optimizer.load(await readGguf(join(folder, TRAINING_FILE)))
  }

  /** Builds the graph of one micro-batch, which adds its loss and its count to `sums`. */
  graphFor(starts: number[], sums: MetricSums): Graph {
    const { count, ...window } = windowAt(this.frames, starts, this.model, this.recipe.rollout_steps)
    const graph = new Graph(this.model.device)
    sums.count += count
    this.model.addGradientPass(graph, window, this.pass.segmentSteps, (part) => (sums.loss += part))
    return graph
  }

  [Symbol.dispose](): void {
    this.optimizer[Symbol.dispose]()
  }
}
