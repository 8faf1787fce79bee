import { join } from 'node:path'
import { TRAINING_FILE, weightsFile } from '../contract/checkpoint'
import type { Recipe } from '../contract/recipe'
import { GgmlType } from '../formats/ggml-types'
import { readGguf, readTensor, type TensorToWrite } from '../formats/gguf'
import type { Tuning } from '../models/tuning'
import { Graph } from '../tensor/graph'
import { Operations } from '../tensor/operations'
import { type AdamSettings, AdamW } from './adamw'
import { gradientOf } from './gradient'
import type { BatchTotals, Gradient, Learner } from './loop'
import { addTo, emptySums, type MetricSums } from './metric-sums'
import type { LossFn, Objective } from './objectives/objective'
import { microBatches } from './packing'
import type { Policy } from './policy'
import type { Row } from './rows'

/** Trains a language model's adapter or full weights on an objective, accumulating gradients over micro-batches. */
export class LanguageLearner<RowType extends Row = Row> implements Learner<readonly RowType[]>, Disposable {
  readonly gradient: Gradient
  readonly batchStatistic: Learner<readonly RowType[]>['batchStatistic']
  private readonly tuning: Tuning
  private readonly optimizer: AdamW

  constructor(
    private readonly policy: Policy,
    private readonly objective: Objective<RowType>,
    private readonly settings: AdamSettings & Pick<Recipe, 'tuning'>,
  ) {
    if (!policy.tuning) throw new Error('The policy has nothing to train.')
    this.tuning = policy.tuning
    this.gradient = gradientOf(this.tuning.parameters)
    const { batchStatistic } = objective
    this.batchStatistic = batchStatistic && ((rows, signal) => batchStatistic(rows, policy, signal))
    this.optimizer = new AdamW(this.tuning.parameters, settings)
  }

  accumulate(rows: readonly RowType[], signal?: AbortSignal, totals?: BatchTotals): Promise<MetricSums> {
    return this.policy.retryOnOutOfMemory(() => this.accumulateMicroBatches(rows, signal, totals))
  }

  private async accumulateMicroBatches(
    rows: readonly RowType[],
    signal?: AbortSignal,
    totals?: BatchTotals,
  ): Promise<MetricSums> {
    const lossFn = await this.objective.prepare(rows, this.policy, signal, totals)
    this.tuning.parameters.gradients.clear()
    const sums = emptySums()
    for (const { tokens } of rows.flatMap(({ examples }) => examples)) sums.tokens += tokens.length
    for (const batch of microBatches(rows, this.policy.limits)) {
      using graph = new Graph(this.policy.model.device)
      await this.buildGraph(graph, batch, lossFn, sums, signal)
      await graph.run(signal)
    }
    return sums
  }

  apply(learningRate: number, gradientScale: number): Promise<void> {
    return this.optimizer.step(learningRate, gradientScale)
  }

  /** `prefix` starts the name of each file, so that two learners can share a folder. */
  async save(folder: string, prefix = ''): Promise<void> {
    const tensors: TensorToWrite[] = []
    const cached = this.objective.referenceCache?.values
    if (cached) {
      tensors.push({
        name: 'reference',
        type: GgmlType.F32,
        shape: [cached.length],
        data: () => new Uint8Array(cached.buffer),
      })
    }
    await this.tuning.write(join(folder, prefix + weightsFile[this.settings.tuning]))
    await this.optimizer.save(join(folder, prefix + TRAINING_FILE), tensors)
  }

  async load(folder: string, prefix = ''): Promise<void> {
    await this.tuning.parameters.values.readFrom(
      await readGguf(join(folder, prefix + weightsFile[this.settings.tuning])),
    )
    const training = await readGguf(join(folder, prefix + TRAINING_FILE))
    await this.optimizer.load(training)
    this.objective.referenceCache?.values.set(new Float32Array((await readTensor(training, 'reference')).buffer))
  }

  /** Returns the peak bytes that `accumulate` would need for these rows, beyond the weights and the optimizer state. */
  async workingBytes(rows: readonly RowType[]): Promise<number> {
    let peak = 0
    for (const batch of microBatches(rows, this.policy.limits)) {
      using graph = new Graph(this.policy.model.device, true)
      await this.buildGraph(graph, batch, () => ({ loss: 0, count: 0, gradients: [] }), emptySums())
      peak = Math.max(peak, graph.measure())
    }
    return peak
  }

  /**
   * Builds the graph of one micro-batch: the forward pass, a JavaScript callback that computes the loss and adds it to
   * `sums`, and the backward pass.
   */
  private async buildGraph(
    graph: Graph,
    rows: RowType[],
    lossFn: LossFn<RowType>,
    sums: MetricSums,
    signal?: AbortSignal,
  ) {
    if (graph.device.hasByteProducts)
      graph.byteProducts = { forward: !!this.objective.toleratesRounding, backward: true }
    const ops = new Operations(graph)
    const { output, byRow } = await this.policy.read(ops, rows, this.objective.reads, signal)
    const gradients = graph.onHost(output, (values) => {
      for (const [row, examples] of byRow(values)) {
        const result = lossFn(row, examples)
        addTo(sums, result)
        // Each example is a view into `values`, so this overwrites the readings with their gradients.
        result.gradients.forEach((exampleGradient, index) =>
          typeof exampleGradient === 'number'
            ? examples[index]!.fill(exampleGradient)
            : examples[index]!.set(exampleGradient),
        )
      }
      return values
    })
    ops.tape.backward(output, gradients)
  }

  [Symbol.dispose](): void {
    this.optimizer[Symbol.dispose]()
  }
}
