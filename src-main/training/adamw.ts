import type { Recipe } from '../contract/recipe'
import { type Gguf, type TensorToWrite, writeGguf } from '../formats/gguf'
import { Graph } from '../tensor/graph'
import { primitivesOf } from '../tensor/operations'
import { FlatTensors, type Parameters } from '../tensor/parameters'
import type { AdamStep } from '../tensor/primitives'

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
    const { adam_beta1: beta1, adam_beta2: beta2, weight_decay: decay } = this.settings
    const corrected = (beta: number) => 1 / (1 - beta ** (this.updates + 1))
    const step: AdamStep = [
      learningRate,
      beta1,
      beta2,
      EPSILON,
      decay,
      corrected(beta1),
      corrected(beta2),
      gradientScale,
    ]
    using graph = new Graph(device)
    primitivesOf(graph).adamw(values.whole, gradients.whole, [this.first.whole, this.second.whole], step)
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
