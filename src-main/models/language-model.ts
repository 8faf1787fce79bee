import { type Gguf, readGguf } from '../formats/gguf'
import { softCap } from '../tensor/activations'
import { Device, type DeviceOptions } from '../tensor/device'
import type { Graph } from '../tensor/graph'
import type { CachedPass } from '../tensor/key-value-cache'
import { maxLogitTokens, type Targets } from '../tensor/log-probabilities'
import { Operations } from '../tensor/operations'
import type { Tensor } from '../tensor/tensor'
import type { TokenTree } from '../tensor/token-tree'
import { Weights } from '../tensor/weights'
import type { Layer, ModelSpec, Pass } from './model-spec'
import { findRoutes } from './routing'
import { readModelSpec } from './supported'
import type { Tuning } from './tuning'
import { featuresOfTree } from './vision/features'

/** The tokens to predict. `targets[i]` is the token that follows the one at index `places[i]` of the tree. */
export interface Predictions<Target = Int32Array> {
  tree: TokenTree
  places: Int32Array
  targets: Target
}

/** The places of a tree at which a next token is chosen, and the tokens that it is chosen among. */
interface Choices extends Omit<Predictions, 'targets'> {
  among: Int32Array
}

/** The backward pass through one layer needs about this many times the memory of the layer's saved activations. */
const WORKING_LAYERS = 3
/** Without the CPU kernels, the loss holds this many buffers the size of a chunk of logits. */
const PORTABLE_COPIES = 3

export interface Forward {
  tuning?: Tuning | undefined
  /** The logits are divided by this before the softmax. */
  temperature?: number
  /** With a KV cache, the tree holds only the new tokens, and no gradient can be taken. */
  cached?: CachedPass | undefined
  signal?: AbortSignal | undefined
}

/** A frozen model, and the device that it is on. */
export class LanguageModel implements Disposable {
  /**
   * The bytes that a batch's activations may take. Layers that do not fit are recomputed in the backward pass (gradient
   * checkpointing), which gives the same results.
   */
  activationBudget: number

  private constructor(
    readonly device: Device,
    readonly gguf: Gguf,
    readonly spec: ModelSpec,
    private readonly weights: Weights,
    readonly weightBytes: number,
  ) {
    this.activationBudget = (device.found.freeBytes - weightBytes) / 2
  }

  static async load(path: string, options: DeviceOptions): Promise<LanguageModel> {
    const gguf = await readGguf(path)
    return LanguageModel.open(gguf, readModelSpec(gguf), options)
  }

  /** The same model on another device, or with other kernels. On the CPU, both share the file's memory. */
  reopen(options: DeviceOptions): Promise<LanguageModel> {
    return LanguageModel.open(this.gguf, this.spec, options)
  }

  private static async open(gguf: Gguf, spec: ModelSpec, options: DeviceOptions): Promise<LanguageModel> {
    const loaded = [...gguf.tensors.values()].filter(({ name }) => !spec.lookupTables?.includes(name))
    const weightBytes = loaded.reduce((total, { bytes }) => total + bytes, 0)
    const device = new Device(options, weightBytes)
    try {
      const weights = await Weights.load(device, gguf, spec.lookupTables)
      return new LanguageModel(device, gguf, spec, weights, weightBytes)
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

  /** Some rows of a frozen tensor, in f32. Unlike `weight`, it can read a lookup table. */
  rows(graph: Graph, name: string, indices: Int32Array): Tensor {
    return this.weights.rows(graph, name, indices)
  }

  /**
   * A view of the model with only some of its layers. It shares this model's weights and device, so do not dispose of
   * it.
   */
  withLayers(layers: readonly Layer[]): LanguageModel {
    const { device, gguf, spec, weights, weightBytes } = this
    const adaptable = new Map(layers.flatMap((layer) => [...layer.adaptable]))
    return new LanguageModel(device, gguf, { ...spec, layers, adaptable }, weights, weightBytes)
  }

  /**
   * The memory that a batch needs when every layer is checkpointed: each layer's input, whatever else passes between
   * layers, the backward pass of the largest layer, and one chunk of logits.
   */
  minBytes(tokens: number): number {
    const { layers, width, vocabulary, streamFloats = 0 } = this.spec
    const largest = Math.max(0, ...layers.map(({ activationFloats }) => activationFloats))
    const logits =
      vocabulary * Math.min(tokens, maxLogitTokens(vocabulary)) * (this.device.kernels ? 1 : PORTABLE_COPIES)
    return 4 * (tokens * (layers.length * width + streamFloats + WORKING_LAYERS * largest) + logits)
  }

  /**
   * How many layers, counted from the last, can keep their activations within the budget, and so need no recomputation.
   * A mixture of experts keeps none, since the routing pass has already computed each layer's output.
   */
  keptLayers(tokens: number): number {
    const { layers } = this.spec
    if (layers.some(({ router }) => router)) return 0
    let spare = this.activationBudget - this.minBytes(tokens)
    return layers.toReversed().filter(({ activationFloats }) => (spare -= 4 * activationFloats * tokens) >= 0).length
  }

  /** The logits of every token, as [vocabulary, tokens]. They have no gradient: training uses `logProbabilities`. */
  async logits(ops: Operations, tree: TokenTree, tuning?: Tuning): Promise<Tensor> {
    const pass = this.pass(ops, tree, { tuning })
    const raw = pass.linear(this.spec.output, this.spec.finalNorm(pass, await this.hidden(pass, { tuning })))
    return softCap(ops.graph, raw, this.spec.logitCap).value
  }

  /** The logits of only the tokens `among`, after each of the tree's `places`, as [among, places]. */
  async someLogits(ops: Operations, { tree, places, among }: Choices, how: Forward = {}): Promise<Tensor> {
    const pass = this.pass(ops, tree, how)
    const input = await this.lastHidden(pass, places, how)
    const raw = ops.project({ input, weight: ops.rows(pass.weight(this.spec.output), among) })
    return softCap(ops.graph, raw, this.spec.logitCap).value
  }

  /** The logits of the token that follows each of the tree's `places`, as [vocabulary, places]. */
  async nextLogits(ops: Operations, { tree, places }: Omit<Choices, 'among'>, how: Forward = {}): Promise<Tensor> {
    const pass = this.pass(ops, tree, how)
    const last = await this.lastHidden(pass, places, how)
    return softCap(ops.graph, pass.linear(this.spec.output, last), this.spec.logitCap).value
  }

  /** The log-probability of each target, as [1, targets]. For a teacher's distributions, it is −KL(teacher ‖ model). */
  async logProbabilities(
    ops: Operations,
    { tree, places, targets }: Predictions<Targets>,
    how: Forward = {},
  ): Promise<Tensor> {
    const { temperature = 1 } = how
    const pass = this.pass(ops, tree, how)
    const last = await this.lastHidden(pass, places, how)
    const scaled = temperature === 1 ? last : ops.scale(last, 1 / temperature)
    const { output, logitCap } = this.spec
    return ops.logProbabilities(scaled, pass.weight(output), targets, logitCap && logitCap / temperature)
  }

  /** The likeliest tokens after each of the tree's `places`, of the vocabulary's first `among`. They have no gradient. */
  async topTokens(ops: Operations, { tree, places }: Omit<Predictions, 'targets'>, among: number, how: Forward = {}) {
    const pass = this.pass(ops, tree, how)
    const last = await this.lastHidden(pass, places, how)
    return ops.topTokens(last, pass.weight(this.spec.output), among, this.spec.logitCap)
  }

  /** The output of the tuning's scalar head at each of the tree's `places`, as [1, places]. */
  async values(ops: Operations, { tree, places }: Omit<Predictions, 'targets'>, how: Forward): Promise<Tensor> {
    const weight = how.tuning?.head
    if (!weight) throw new Error('Only an adapter with a head gives values.')
    const pass = this.pass(ops, tree, how)
    return ops.project({ input: await this.lastHidden(pass, places, how), weight })
  }

  private pass(ops: Operations, tree: TokenTree, { tuning, cached }: Forward): Pass {
    const weight = (name: string) => tuning?.parameters.byName.get(name) ?? this.weight(name)
    const lookUp = (name: string) =>
      tuning?.parameters.byName.has(name)
        ? ops.rows(weight(name), tree.tokens)
        : this.rows(ops.graph, name, tree.tokens)
    function linear(name: string, input: Tensor, groups?: Int32Array) {
      const term = { input, weight: weight(name), groups }
      return ops.project(term, ...(tuning?.terms(ops, name, term) ?? []))
    }
    const attention: Pass['attention'] = (layer, inputs) =>
      cached ? cached.cache.attend(ops.graph, layer, inputs, cached) : ops.attention(inputs)
    const states: Pass['states'] = (name, floats) => cached?.cache.states(name, floats, cached)
    const pictures = (part: number) => {
      const rows = featuresOfTree(tree, this.spec.width, part)
      return rows && ops.graph.input(rows, [this.spec.width, tree.tokens.length])
    }
    return { ops, tree, weight, lookUp, pictures, linear, attention, states }
  }

  /** The normalized output of the last layer at each of the tree's `places`. */
  private async lastHidden(pass: Pass, places: Int32Array, how: Forward): Promise<Tensor> {
    return this.spec.finalNorm(pass, pass.ops.rows(await this.hidden(pass, how), places))
  }

  private async hidden(pass: Pass, how: Forward): Promise<Tensor> {
    const { spec } = this
    const passIn = (graph: Graph) => this.pass(new Operations(graph), pass.tree, how)
    const routed = await findRoutes(spec, pass, passIn, how.signal)
    // The last layers keep their activations, since the backward pass frees those first.
    const firstKept = spec.layers.length - this.keptLayers(pass.tree.tokens.length)
    let stream = spec.embed(pass)
    for (const [index, layer] of spec.layers.entries()) {
      const [input, { route, output }] = [stream, { ...routed[index] }]
      const forward = () => layer.feedForward(pass, layer.mix(pass, input), route)
      stream =
        index < firstKept ? pass.ops.tape.checkpointed(forward, input, output && { ...input, ...output }) : forward()
    }
    return stream.hidden
  }

  [Symbol.dispose](): void {
    this.weights[Symbol.dispose]()
    this.device[Symbol.dispose]()
  }
}
