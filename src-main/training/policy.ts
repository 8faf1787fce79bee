import type { LanguageModel } from '../models/language-model'
import type { Tuning } from '../models/tuning'
import { Graph } from '../tensor/graph'
import { Operations } from '../tensor/operations'
import { microBatches, type PackLimits, packRows } from './packing'
import type { Row } from './rows'

/** A model with whatever is trained on top of it. It owns neither. */
export class Policy {
  readonly limits: PackLimits

  constructor(
    readonly model: LanguageModel,
    readonly tuning?: Tuning,
    microBatchSize = Infinity,
  ) {
    // A CPU gains no speed from more tokens at once than this, only memory. A GPU needs more to be kept busy.
    this.limits = { tokens: model.device.isCpu ? 512 : 2048, rows: microBatchSize }
  }

  /** Yields each row with the log-probabilities of each of its examples' trained tokens, in no particular order. */
  async *predict(rows: readonly Row[], signal?: AbortSignal): AsyncGenerator<[Row, Float32Array[]]> {
    for (const batch of microBatches(rows, this.limits)) {
      using graph = new Graph(this.model.device)
      const pack = packRows(batch)
      yield* pack.byRow(
        await graph.evaluate(this.model.logProbabilities(new Operations(graph), pack, this.tuning), signal),
      )
    }
  }
}
