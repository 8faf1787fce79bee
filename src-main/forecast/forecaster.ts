/** A forecaster on a device: its weights, and its forward and backward passes over windows of frames. */
import { type Architecture, architectureOf, type ForecasterCard, stepBytes } from '../contract/forecaster'
import type { Device } from '../tensor/device'
import { Graph } from '../tensor/graph'
import { Parameters } from '../tensor/parameters'
import { record, type Recording } from './backend/backend'
import * as tf from './backend/tf'
import { readWeights, writeForecaster } from './forecaster-file'
import { initialValues, Operator, weightSpecs } from './operator'
import { asTensors, differentiate, rollOut, type Window } from './rollout'

/**
 * The target number of grid cells in one pass. More would not fit in the CPU's cache, and with fewer the weights would
 * be read more often.
 */
const CELLS_PER_PASS = 2 ** 15
/** A rollout whose activations would take more than this uses gradient checkpointing. */
const MAX_ACTIVATION_BYTES = 1.5e9

export class Forecaster implements Disposable {
  readonly architecture: Architecture
  readonly parameters: Parameters
  private readonly operator: Operator
  private readonly specs

  /** The weights are all zero until `initialise` or `load` is called. */
  constructor(
    readonly device: Device,
    readonly card: ForecasterCard,
  ) {
    this.architecture = architectureOf(card.settings, card.grid)
    this.operator = new Operator(this.architecture)
    this.specs = weightSpecs(this.architecture)
    this.parameters = new Parameters(
      device,
      new Map([...this.specs].map(([name, { shape }]) => [name, shape.toReversed()])),
    )
  }

  initialise(seed: number): this {
    for (const [name, spec] of this.specs) this.parameters.byName.get(name)!.write(initialValues(name, spec, seed))
    return this
  }

  async load(path: string): Promise<void> {
    for await (const [name, values] of readWeights(path, this.specs)) this.parameters.byName.get(name)!.write(values)
  }

  save(path: string): Promise<void> {
    const values = (name: string) => () => this.parameters.byName.get(name)!.read()
    const weights = [...this.specs].map(([name, { shape }]) => ({ name, shape, values: values(name) }))
    return writeForecaster(path, this.card, weights)
  }

  /**
   * Plans the passes for a rollout of `steps` steps: how many windows go in one micro-batch, and how many steps go in
   * one checkpointed segment.
   */
  planPass(steps: number): { windows: number; segmentSteps: number } {
    const stepsThatFit = Math.min(MAX_ACTIVATION_BYTES, this.device.found.totalBytes / 4) / stepBytes(this.architecture)
    const windows = Math.min(
      CELLS_PER_PASS / (this.architecture.rows * this.architecture.columns),
      stepsThatFit / steps,
    )
    return {
      windows: Math.max(1, Math.floor(windows)),
      segmentSteps: Math.max(1, Math.min(steps, Math.floor(stepsThatFit))),
    }
  }

  /** Predicts the state one step after the inputs of `window`. */
  async predict(window: Window<Float32Array>, signal?: AbortSignal): Promise<Float32Array> {
    using graph = new Graph(this.device)
    let next!: Float32Array
    record(graph, (recording) => {
      const weights = this.weights(recording)
      const inputs = asTensors({ ...window, targets: [] }, this.architecture.channels)
      const state = rollOut(this.operator, (name) => weights.get(name)!, inputs, 1).at(-1)!
      graph.observe(recording.node(state), (values) => (next = values))
    })
    await graph.run(signal)
    return next
  }

  /**
   * Adds a forward and a backward pass to `graph`. When the graph runs, it accumulates the gradient of the summed
   * squared error, and calls `onLoss` with the error of each segment.
   */
  addGradientPass(
    graph: Graph,
    window: Window<Float32Array>,
    segmentSteps: number,
    onLoss: (part: number) => void,
  ): void {
    record(graph, (recording) => {
      const weights = this.weights(recording)
      const tensors = asTensors(window, this.architecture.channels)
      differentiate(this.operator, weights, tensors, segmentSteps, (loss, gradients) => {
        for (const [name, gradient] of gradients) {
          graph.keep(graph.addInPlace(this.parameters.gradients.byName.get(name)!, recording.node(gradient)))
        }
        graph.observe(recording.node(loss), ([part]) => onLoss(part!))
      })
    })
  }

  private weights(recording: Recording): Map<string, tf.Tensor> {
    return new Map(
      [...this.specs].map(([name, { shape }]) => [name, recording.wrap(this.parameters.byName.get(name)!, shape)]),
    )
  }

  [Symbol.dispose](): void {
    this.parameters[Symbol.dispose]()
  }
}
