import { type Gguf, readGguf } from '../formats/gguf'
import { softCap } from '../tensor/curves'
import { Device, type DeviceOptions } from '../tensor/device'
import type { Operations } from '../tensor/operations'
import type { Tensor } from '../tensor/tensor'
import type { TokenTree } from '../tensor/token-tree'
import { Weights } from '../tensor/weights'
import type { Blueprint, Pass } from './architectures/architecture'
import { readBlueprint } from './supported'
import type { Tuning } from './tuning'

/** Tokens to predict. `targets[i]` follows the token at `places[i]` of the tree. */
export interface Predictions {
  tree: TokenTree
  places: Int32Array
  targets: Int32Array
}

/** A frozen model, and the device that it is on. */
export class LanguageModel implements Disposable {
  /** Activations past this many bytes are not kept: each layer is computed again on the way back, with equal results. */
  activationBudget: number

  private constructor(
    readonly device: Device,
    readonly gguf: Gguf,
    readonly blueprint: Blueprint,
    private readonly weights: Weights,
    readonly weightBytes: number,
  ) {
    this.activationBudget = (device.found.freeBytes - weightBytes) / 2
  }

  static async load(path: string, options: DeviceOptions): Promise<LanguageModel> {
    const gguf = await readGguf(path)
    const blueprint = readBlueprint(gguf)
    const weightBytes = [...gguf.tensors.values()].reduce((total, { bytes }) => total + bytes, 0)
    const device = new Device(options, weightBytes)
    try {
      const weights = await Weights.load(device, gguf)
      return new LanguageModel(device, gguf, blueprint, weights, weightBytes)
    } catch (error) {
      device[Symbol.dispose]()
      throw error
    }
  }

  get architecture(): string {
    return this.gguf.string('general.architecture')!
  }

  weight(name: string): Tensor {
    return this.weights.get(name)
  }

  /** The model without its other layers. It borrows this one's weights and device, so it is not to be released. */
  firstLayer(): LanguageModel {
    const { device, gguf, blueprint, weights, weightBytes } = this
    return new LanguageModel(device, gguf, { ...blueprint, layers: 1 }, weights, weightBytes)
  }

  /** [vocabulary, tokens]. They have no gradient: training never needs them all. */
  logits(ops: Operations, tree: TokenTree, tuning?: Tuning): Tensor {
    const pass = this.pass(ops, tree, tuning)
    const raw = pass.linear(this.blueprint.output, this.blueprint.finish(pass, this.hidden(pass)))
    return softCap(ops.graph, raw, this.blueprint.logitCap).value
  }

  /** The log-probability of each target, as [1, targets], with the logits divided by `temperature`. */
  logProbabilities(ops: Operations, { tree, places, targets }: Predictions, tuning?: Tuning, temperature = 1): Tensor {
    const pass = this.pass(ops, tree, tuning)
    const last = this.blueprint.finish(pass, ops.rows(this.hidden(pass), places))
    const cooled = temperature === 1 ? last : ops.scale(last, 1 / temperature)
    const { output, logitCap } = this.blueprint
    return ops.logProbabilities(cooled, pass.weight(output), targets, logitCap && logitCap / temperature)
  }

  private pass(ops: Operations, tree: TokenTree, tuning: Tuning | undefined): Pass {
    const weight = (name: string) => tuning?.parameters.byName.get(name) ?? this.weight(name)
    const linear = (name: string, input: Tensor) =>
      ops.project({ input, weight: weight(name) }, ...(tuning?.terms(ops, name, input) ?? []))
    return { ops, tree, weight, linear }
  }

  private hidden(pass: Pass): Tensor {
    const { blueprint } = this
    const layerBytes = 4 * blueprint.keptFloats * pass.tree.tokens.length
    // The last layers are the ones to keep, since the way back frees them first.
    const firstKept = blueprint.layers - Math.floor(this.activationBudget / layerBytes)
    let hidden = blueprint.embed(pass)
    for (let index = 0; index < blueprint.layers; index++) {
      const input = hidden
      const layer = () => blueprint.layer(pass, index, input)
      hidden = index < firstKept ? pass.ops.tape.recomputed(layer) : layer()
    }
    return hidden
  }

  [Symbol.dispose](): void {
    this.weights[Symbol.dispose]()
    this.device[Symbol.dispose]()
  }
}
