import type { Recipe } from '../contract/recipe'
import { type Gguf, type TensorToWrite, writeGguf } from '../formats/gguf'
import { Graph } from '../tensor/graph'
import { FlatTensors, type Parameters } from '../tensor/parameters'

export type AdamSettings = Pick<Recipe, 'adam_beta1' | 'adam_beta2' | 'weight_decay'>

const EPSILON = 1e-8

/** AdamW over a flat tensor of parameters. Its moments stay on their device. */
export class AdamW implements Disposable {
  readonly first: FlatTensors
  readonly second: FlatTensors
  /** Skipped steps do not count, since they add nothing to the moments. */
  updates = 0

  constructor(
    private readonly parameters: Parameters,
    private readonly settings: AdamSettings,
  ) {
    this.first = new FlatTensors(parameters.device, parameters.values.shapes, 'the optimizer')
    this.second = new FlatTensors(parameters.device, parameters.values.shapes, 'the optimizer')
  }

  /** Updates the parameters by their gradient times `gradientScale`. */
  async step(learningRate: number, gradientScale: number): Promise<void> {
    const { device, values, gradients } = this.parameters
    const betas = [this.settings.adam_beta1, this.settings.adam_beta2]
    const corrections = betas.map((beta) => 1 / (1 - beta ** (this.updates + 1)))
    using graph = new Graph(device)
    const settings = Float32Array.of(learningRate, ...betas, EPSILON, this.settings.weight_decay, ...corrections)
    const gradient = graph.scaleInPlace(gradients.whole, gradientScale)
    graph.keep(graph.adamwInPlace(values.whole, gradient, this.first.whole, this.second.whole, graph.input(settings)))
    await graph.run()
    this.updates++
  }

  /** `others` are whatever else the learner needs in order to go on. */
  async save(path: string, others: TensorToWrite[] = []): Promise<void> {
    const tensors = [...this.first.toWrite('first.'), ...this.second.toWrite('second.'), ...others]
    await writeGguf(path, { 'adamw.updates': { type: 'u32', value: this.updates } }, tensors)
  }

  async load(saved: Gguf): Promise<void> {
    await this.first.readFrom(saved, 'first.')
    await this.second.readFrom(saved, 'second.')
    this.updates = saved.number('adamw.updates')!
  }

  [Symbol.dispose](): void {
    this.first[Symbol.dispose]()
    this.second[Symbol.dispose]()
  }
}
