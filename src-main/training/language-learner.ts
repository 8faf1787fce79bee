import type { Example } from '../datasets/token-file'
import type { Adapter } from '../models/adapter'
import type { LanguageModel } from '../models/language-model'
import { Lora } from '../models/lora'
import { Graph } from '../tensor/graph'
import { Operations } from '../tensor/operations'
import { AdamW } from './adamw'
import { gradientOf } from './gradient'
import type { Gradient, Learner, Tally } from './loop'
import type { Objective } from './objectives'
import { microBatches, pack, type Pack, type PackLimits } from './packing'

/** A CPU gains no speed from more tokens at once than this, only memory. A GPU needs more to be kept busy. */
export function packLimits({ device }: LanguageModel, examples = Infinity): PackLimits {
  return { tokens: device.isCpu ? 512 : 2048, examples }
}

/** Trains an adapter on a frozen language model. */
export class LanguageLearner implements Learner<readonly Example[]>, Disposable {
  readonly lora: Lora
  readonly gradient: Gradient
  private readonly optimizer: AdamW

  constructor(
    private readonly model: LanguageModel,
    start: Adapter,
    private readonly objective: Objective,
    private readonly limits: PackLimits,
  ) {
    this.lora = new Lora(model.device, start)
    this.gradient = gradientOf(this.lora.parameters)
    this.optimizer = new AdamW(this.lora.parameters)
  }

  async accumulate(examples: readonly Example[], signal?: AbortSignal): Promise<Tally> {
    this.lora.parameters.clearGradient()
    const tally = { loss: 0, count: 0, tokens: examples.reduce((total, { tokens }) => total + tokens.length, 0) }
    for (const batch of microBatches(examples, this.limits)) {
      using graph = this.build(pack(batch), tally)
      await graph.run(signal)
    }
    return tally
  }

  apply(learningRate: number, gradientScale: number): Promise<void> {
    return this.optimizer.step(learningRate, gradientScale)
  }

  /** The bytes that `accumulate` would work in, beyond the weights and the optimizer. */
  workingBytes(examples: readonly Example[]): number {
    const sizes = microBatches(examples, this.limits).map((batch) => {
      using graph = this.build(pack(batch), { loss: 0, count: 0, tokens: 0 })
      return graph.measure()
    })
    return Math.max(...sizes)
  }

  /** The forward pass, a pause for the objective, which adds to `tally`, and the backward pass. */
  private build(predictions: Pack, tally: Tally): Graph {
    const graph = new Graph(this.model.device)
    try {
      const ops = new Operations(graph)
      const logProbabilities = this.model.logProbabilities(ops, predictions, this.lora)
      const slopes = graph.onHost(logProbabilities, (values) => {
        const { loss, count, slopes } = this.objective(values)
        tally.loss += loss
        tally.count += count
        return slopes
      })
      ops.tape.backward(logProbabilities, slopes)
      return graph
    } catch (error) {
      graph[Symbol.dispose]()
      throw error
    }
  }

  [Symbol.dispose](): void {
    this.optimizer[Symbol.dispose]()
    this.lora[Symbol.dispose]()
  }
}
