import { isAgent } from '../contract/methods'
import type { Recipe } from '../contract/recipe'
import type { LanguageModel, Predictions } from '../models/language-model'
import type { Tuning } from '../models/tuning'
import { Graph } from '../tensor/graph'
import { Operations } from '../tensor/operations'
import type { Tensor } from '../tensor/tensor'
import { microBatches, type PackLimits, packRows } from './packing'
import type { Row } from './rows'

/** A model with whatever is trained on top of it. It owns neither. */
export class Policy {
  readonly limits: PackLimits
  private readonly temperature: number

  constructor(
    readonly model: LanguageModel,
    readonly tuning?: Tuning,
    recipe?: Pick<Recipe, 'method' | 'micro_batch_size' | 'temperature'>,
  ) {
    const plays = recipe !== undefined && isAgent(recipe.method)
    // A CPU gains no speed from more tokens at once than 512, only memory, unless they share a long prompt, as episodes
    // do. A GPU needs more to be kept busy.
    const tokens = model.device.isCpu ? (plays ? 1024 : 512) : 2048
    this.limits = { tokens, rows: recipe?.micro_batch_size ?? Infinity }
    this.temperature = plays ? recipe.temperature : 1
  }

  logProbabilities(ops: Operations, predictions: Predictions, signal?: AbortSignal): Promise<Tensor> {
    return this.model.logProbabilities(ops, predictions, { tuning: this.tuning, temperature: this.temperature, signal })
  }

  /** Yields each row with the log-probabilities of each of its examples' trained tokens, in no particular order. */
  async *predict<Kind extends Row>(
    rows: readonly Kind[],
    signal?: AbortSignal,
  ): AsyncGenerator<[Kind, Float32Array[]]> {
    for (const batch of microBatches(rows, this.limits)) {
      using graph = new Graph(this.model.device)
      const pack = packRows(batch)
      const result = await this.logProbabilities(new Operations(graph), pack, signal)
      yield* pack.byRow(await graph.evaluate(result, signal))
    }
  }
}
