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
import type { Gradient, Learner } from './loop'
import { addTo, emptySums, type MetricSums } from './metric-sums'
import type { LossFn, Objective } from './objectives/objective'
import { microBatches, packRows } from './packing'
import type { Policy } from './policy'
import type { Row } from './rows'

/** Trains the tuning of a policy. */
export class LanguageLearner<Kind extends Row = Row> implements Learner<readonly Kind[]>, Disposable {
  readonly gradient: Gradient
  readonly batchStatistic: Learner<readonly Kind[]>['batchStatistic']
  private readonly tuning: Tuning
  private readonly optimizer: AdamW

  constructor(
    private readonly policy: Policy,
    private readonly objective: Objective<Kind>,
    private readonly settings: AdamSettings & Pick<Recipe, 'tuning'>,
  ) {
    if (!policy.tuning) throw new Error('The policy has nothing to train.')
    this.tuning = policy.tuning
    this.gradient = gradientOf(this.tuning.parameters)
    const { batchStatistic } = objective
    this.batchStatistic =
      batchStatistic &&
      (async (rows, signal) => ({ sum: await batchStatistic(rows, policy, signal), count: rows.length }))
    this.optimizer = new AdamW(this.tuning.parameters, settings)
  }

  accumulate(rows: readonly Kind[], signal?: AbortSignal, batchMean?: number): Promise<MetricSums> {
    return this.policy.retryingSmaller(() => this.sumGradient(rows, signal, batchMean))
  }

  private async sumGradient(rows: readonly Kind[], signal?: AbortSignal, batchMean?: number): Promise<MetricSums> {
    const judge = await this.objective.prepare(rows, this.policy, signal, batchMean)
    this.tuning.parameters.gradients.clear()
    const sums = emptySums()
    for (const { tokens } of rows.flatMap(({ examples }) => examples)) sums.tokens += tokens.length
    for (const batch of microBatches(rows, this.policy.limits)) {
      using graph = new Graph(this.policy.model.device)
      await this.build(graph, batch, judge, sums, signal)
      await graph.run(signal)
    }
    return sums
  }

  apply(learningRate: number, gradientScale: number): Promise<void> {
    return this.optimizer.step(learningRate, gradientScale)
  }

  async save(folder: string): Promise<void> {
    const tensors: TensorToWrite[] = []
    const known = this.objective.reference?.values
    if (known) {
      tensors.push({
        name: 'reference',
        type: GgmlType.F32,
        shape: [known.length],
        data: () => new Uint8Array(known.buffer),
      })
    }
    await this.tuning.write(join(folder, weightsFile[this.settings.tuning]))
    await this.optimizer.save(join(folder, TRAINING_FILE), tensors)
  }

  async load(folder: string): Promise<void> {
    await this.tuning.parameters.values.readFrom(await readGguf(join(folder, weightsFile[this.settings.tuning])))
    const training = await readGguf(join(folder, TRAINING_FILE))
    await this.optimizer.load(training)
    this.objective.reference?.values.set(new Float32Array((await readTensor(training, 'reference')).buffer))
  }

  /** The bytes that `accumulate` would work in, beyond the weights and the optimizer. */
  async workingBytes(rows: readonly Kind[]): Promise<number> {
    let most = 0
    for (const batch of microBatches(rows, this.policy.limits)) {
      using graph = new Graph(this.policy.model.device, true)
      await this.build(graph, batch, () => ({ loss: 0, count: 0, gradients: [] }), emptySums())
      most = Math.max(most, graph.measure())
    }
    return most
  }

  /** The forward pass, a pause for the objective, which adds to `sums`, and the backward pass. */
  private async build(graph: Graph, rows: Kind[], judge: LossFn<Kind>, sums: MetricSums, signal?: AbortSignal) {
    const ops = new Operations(graph)
    const pack = packRows(rows)
    const logProbabilities = await this.policy.logProbabilities(ops, pack, signal)
    const gradients = graph.onHost(logProbabilities, (values) => {
      for (const [row, examples] of pack.byRow(values)) {
        const verdict = judge(row, examples)
        addTo(sums, verdict)
        // The examples are views of `values`, so this turns it into the slopes.
        verdict.gradients.forEach((slope, side) =>
          typeof slope === 'number' ? examples[side]!.fill(slope) : examples[side]!.set(slope),
        )
      }
      return values
    })
    ops.tape.backward(logProbabilities, gradients)
  }

  [Symbol.dispose](): void {
    this.optimizer[Symbol.dispose]()
  }
}
