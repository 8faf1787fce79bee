import { toFailure } from '../contract/errors'
import type { Recipe } from '../contract/recipe'
import { traitsOf } from '../contract/run-kinds'
import type { LanguageModel, Predictions } from '../models/language-model'
import type { Tuning } from '../models/tuning'
import { Graph } from '../tensor/graph'
import { Operations } from '../tensor/operations'
import type { Tensor } from '../tensor/tensor'
import { microBatches, type PackLimits, packRows } from './packing'
import type { Row } from './rows'

const MIN_TOKENS = 32

/** A model with whatever is trained on top of it. It owns neither. */
export class Policy {
  private readonly plays: boolean
  private readonly temperature: number

  constructor(
    readonly model: LanguageModel,
    readonly tuning?: Tuning,
    private readonly recipe?: Pick<Recipe, 'method' | 'micro_batch_size' | 'temperature'>,
  ) {
    this.plays = recipe !== undefined && traitsOf(recipe).hasEpisodes
    this.temperature = this.plays ? recipe!.temperature : 1
  }

  /** They follow the model's budget, so all its policies pack alike. */
  get limits(): PackLimits {
    const { model } = this
    // A CPU gains no speed from more tokens at once than this, only memory, unless they share a long prompt, as episodes
    // do. A GPU needs more to be kept busy.
    let tokens = model.device.isCpu ? (this.plays ? 1024 : 448) : 2048
    while (tokens > MIN_TOKENS && model.leastBytes(tokens) > model.activationBudget)
      tokens = Math.max(MIN_TOKENS, tokens >> 1)
    return { tokens, rows: this.recipe?.micro_batch_size ?? Infinity }
  }

  /** Does `work` again in less memory each time that the device runs out, down to a row at a time with no layer kept. */
  async retryingSmaller<Result>(work: () => Promise<Result>): Promise<Result> {
    for (const { model } = this; ;) {
      try {
        return await work()
      } catch (error) {
        if (toFailure(error).code !== 'out_of_memory' || this.limits.tokens <= MIN_TOKENS) throw error
        const least = model.leastBytes(this.limits.tokens)
        model.activationBudget = model.activationBudget > least ? least : model.leastBytes(this.limits.tokens / 2)
        model.device.warn(
          `${model.device.name} ran out of memory, so the run goes on in smaller pieces, which is slower.`,
        )
      }
    }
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
