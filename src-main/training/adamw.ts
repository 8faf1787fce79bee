import type { Recipe } from '../contract/recipe'
import { type Gguf, type TensorToWrite, writeGguf } from '../formats/gguf'
import { Graph } from '../tensor/graph'
import { primitivesFor } from '../tensor/operations'
import { FlatTensors, type Parameters } from '../tensor/parameters'
import type { AdamStep } from '../tensor/primitives'

export type AdamSettings = Pick<Recipe, 'adam_beta1' | 'adam_beta2' | 'weight_decay'>

const EPSILON = 1e-8

/** AdamW over a flat tensor of parameters. The moment estimates stay on the same device as the parameters. */
export class AdamW implements Disposable {
  readonly firstMoment: FlatTensors
  readonly secondMoment: FlatTensors
  /**
   * The number of updates made, for bias correction. Skipped steps add nothing to the moments, so they do not count.
   */
  updates = 0

  constructor(
    private readonly parameters: Parameters,
    private readonly settings: AdamSettings,
  ) {
    this.firstMoment = new FlatTensors(parameters.device, parameters.values.shapes, 'the optimizer')
    this.secondMoment = new FlatTensors(parameters.device, parameters.values.shapes, 'the optimizer')
  }

  /** Updates the parameters by their gradient times `gradientScale`. */
  async step(learningRate: number, gradientScale: number): Promise<void> {
    const { device, values, gradients } = this.parameters
    const { adam_beta1: beta1, adam_beta2: beta2, weight_decay: decay } = this.settings
    const biasCorrection = (beta: number) => 1 / (1 - beta ** (this.updates + 1))
    const step: AdamStep = [
      learningRate,
      beta1,
      beta2,
      EPSILON,
      decay,
      biasCorrection(beta1),
      biasCorrection(beta2),
      gradientScale,
    ]
    using graph = new Graph(device)
    primitivesFor(graph).adamw(values.whole, gradients.whole, [this.firstMoment.whole, this.secondMoment.whole], step)
    await graph.run()
    this.updates++
  }

  /** Writes the optimizer's state to a GGUF file, along with any `extraTensors` that the learner needs to resume. */
  async save(path: string, extraTensors: TensorToWrite[] = []): Promise<void> {
    const tensors = [...this.firstMoment.toWrite('first.'), ...this.secondMoment.toWrite('second.'), ...extraTensors]
    await writeGguf(path, { 'adamw.updates': { type: 'u32', value: this.updates } }, tensors)
  }

  async load(saved: Gguf): Promise<void> {
    await this.firstMoment.readFrom(saved, 'first.')
    await this.secondMoment.readFrom(saved, 'second.')
    this.updates = saved.number('adamw.updates')!
  }

  [Symbol.dispose](): void {
    this.firstMoment[Symbol.dispose]()
    this.secondMoment[Symbol.dispose]()
  }
}
