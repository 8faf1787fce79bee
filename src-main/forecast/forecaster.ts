/** A forecaster on a device: its weights, and passes over windows of frames. */
import { type Architecture, architectureOf, type ForecasterCard, stepBytes } from '../contract/forecaster'
import type { Device } from '../tensor/device'
import { Graph } from '../tensor/graph'
import { Parameters } from '../tensor/parameters'
import { record, type Recording } from './backend/backend'
import * as tf from './backend/tf'
import { readWeights, writeForecaster } from './forecaster-file'
import { firstValues, Operator, planWeights } from './operator'
import { asTensors, differentiate, rollOut, type Window } from './rollout'

/** In one pass. More would fall out of the cache, and fewer would read the weights more often. */
const CELLS = 2 ** 15
/** A rollout whose activations would take more is computed again in stretches. */
const ACTIVATION_BYTES = 1.5e9

export class Forecaster implements Disposable {
  readonly design: Architecture
  readonly parameters: Parameters
  private readonly operator: Operator
  private readonly plans

  /** Its weights start as zeros. */
  constructor(
    readonly device: Device,
    readonly card: ForecasterCard,
  ) {
    this.design = architectureOf(card.settings, card.grid)
    this.operator = new Operator(this.design)
    this.plans = planWeights(this.design)
    this.parameters = new Parameters(
      device,
      new Map([...this.plans].map(([name, { shape }]) => [name, shape.toReversed()])),
    )
  }

  initialise(seed: number): this {
    for (const [name, plan] of this.plans) this.parameters.byName.get(name)!.write(firstValues(name, plan, seed))
    return this
  }

  async load(path: string): Promise<void> {
    for await (const [name, values] of readWeights(path, this.plans)) this.parameters.byName.get(name)!.write(values)
  }

  save(path: string): Promise<void> {
    const values = (name: string) => () => this.parameters.byName.get(name)!.read()
    const weights = [...this.plans].map(([name, { shape }]) => ({ name, shape, values: values(name) }))
    return writeForecaster(path, this.card, weights)
  }

  /** How many windows make one pass of `steps`, and how many of its steps are differentiated at once. */
  passFor(steps: number): { windows: number; stretch: number } {
    const room = Math.min(ACTIVATION_BYTES, this.device.found.totalBytes / 4) / stepBytes(this.design)
    const windows = Math.min(CELLS / (this.design.rows * this.design.columns), room / steps)
    return { windows: Math.max(1, Math.floor(windows)), stretch: Math.max(1, Math.min(steps, Math.floor(room))) }
  }

  /** The state after the inputs of `window`. */
  async predict(window: Window<Float32Array>, signal?: AbortSignal): Promise<Float32Array> {
    using graph = new Graph(this.device)
    let next!: Float32Array
    record(graph, (on) => {
      const weights = this.weights(on)
      const inputs = asTensors({ ...window, targets: [] }, this.design.channels)
      const state = rollOut(this.operator, (name) => weights.get(name)!, inputs, 1).at(-1)!
      graph.observe(on.node(state), (values) => (next = values))
    })
    await graph.run(signal)
    return next
  }

  /** Makes `graph` add to the gradients those of the summed squared error, which it hands to `onLoss` in parts. */
  learn(graph: Graph, window: Window<Float32Array>, stretch: number, onLoss: (part: number) => void): void {
    record(graph, (on) =>
      differentiate(this.operator, this.weights(on), asTensors(window, this.design.channels), stretch, (loss, all) => {
        for (const [name, gradient] of all) {
          graph.keep(graph.addInPlace(this.parameters.gradients.byName.get(name)!, on.node(gradient)))
        }
        graph.observe(on.node(loss), ([part]) => onLoss(part!))
      }),
    )
  }

  private weights(on: Recording): Map<string, tf.Tensor> {
    return new Map(
      [...this.plans].map(([name, { shape }]) => [name, on.adopt(this.parameters.byName.get(name)!, shape)]),
    )
  }

  [Symbol.dispose](): void {
    this.parameters[Symbol.dispose]()
  }
}
