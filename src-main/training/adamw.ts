import { Graph } from '../tensor/graph'
import type { Parameters } from '../tensor/parameters'
import { Storage } from '../tensor/storage'
import type { Tensor } from '../tensor/tensor'

const BETAS = [0.9, 0.999] as const
const EPSILON = 1e-8
const WEIGHT_DECAY = 0

/** AdamW over a flat tensor of parameters. Its moments stay on their device. */
export class AdamW implements Disposable {
  private readonly storage: Storage
  private readonly moments: [Tensor, Tensor]
  /** Skipped steps do not count, since they add nothing to the moments. */
  private updates = 0

  constructor(private readonly parameters: Parameters) {
    const { device, values } = parameters
    this.storage = new Storage(device, 2)
    this.moments = [this.storage.leaf(values.shape), this.storage.leaf(values.shape)]
    this.storage.allocate('the optimizer')
  }

  /** Updates the parameters by their gradient times `gradientScale`. */
  async step(learningRate: number, gradientScale: number): Promise<void> {
    const { device, values, gradient } = this.parameters
    this.updates++
    const corrections = BETAS.map((beta) => 1 / (1 - beta ** this.updates))
    using graph = new Graph(device)
    const settings = graph.input(Float32Array.of(learningRate, ...BETAS, EPSILON, WEIGHT_DECAY, ...corrections))
    graph.keep(graph.adamwInPlace(values, graph.scaleInPlace(gradient, gradientScale), ...this.moments, settings))
    await graph.run()
  }

  [Symbol.dispose](): void {
    this.storage[Symbol.dispose]()
  }
}
