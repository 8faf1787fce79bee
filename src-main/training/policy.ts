import { isPromptsOnly } from '../contract/environments'
import { toFailure } from '../contract/errors'
import type { Recipe } from '../contract/recipe'
import { traitsOf } from '../contract/run-kinds'
import type { LanguageModel } from '../models/language-model'
import type { Tuning } from '../models/tuning'
import { Graph } from '../tensor/graph'
import { Operations } from '../tensor/operations'
import { microBatches, type PackLimits, packRows } from './packing'
import { readers, type Reading } from './readings'
import type { Row } from './rows'

const MIN_TOKENS = 32

/** A language model together with its trained adapter or weights, if any. The caller disposes of both. */
export class Policy {
  private readonly hasEpisodes: boolean
  private readonly temperature: number

  constructor(
    readonly model: LanguageModel,
    readonly tuning?: Tuning,
    private readonly recipe?: Pick<Recipe, 'method' | 'environment' | 'micro_batch_size' | 'temperature'>,
  ) {
    this.hasEpisodes = recipe !== undefined && traitsOf(recipe).hasEpisodes
    this.temperature = this.hasEpisodes ? recipe!.temperature : 1
  }

  /** The micro-batch limits. They follow the model's activation budget, so all policies on one model pack alike. */
  get limits(): PackLimits {
    const { model } = this
    // On a CPU, larger micro-batches cost memory and gain no speed, unless the rows share a long prompt, as RL episodes
    // do. The replies to a bare prompt share less. A GPU needs larger ones to stay busy.
    const ofEpisodes = isPromptsOnly(this.recipe?.environment) ? 640 : 1024
    let tokens = model.device.isCpu ? (this.hasEpisodes ? ofEpisodes : 448) : 2048
    while (tokens > MIN_TOKENS && model.minBytes(tokens) > model.activationBudget)
      tokens = Math.max(MIN_TOKENS, tokens >> 1)
    return { tokens, rows: this.recipe?.micro_batch_size ?? Infinity }
  }

  /**
   * Runs `work`, and retries with a smaller activation budget whenever the device runs out of memory. It gives up at
   * one row per micro-batch with activation checkpointing on every layer.
   */
  async retryOnOutOfMemory<Result>(work: () => Promise<Result>): Promise<Result> {
    for (const { model } = this; ;) {
      try {
        return await work()
      } catch (error) {
        if (toFailure(error).code !== 'out_of_memory' || this.limits.tokens <= MIN_TOKENS) throw error
        const minimum = model.minBytes(this.limits.tokens)
        model.activationBudget = model.activationBudget > minimum ? minimum : model.minBytes(this.limits.tokens / 2)
        model.device.warn(
          `${model.device.name} ran out of memory, so the run goes on in smaller pieces, which is slower.`,
        )
      }
    }
  }

  /** Adds the forward pass of one micro-batch to a graph. `byRow` splits the values of `output` among the rows. */
  async read<RowType extends Row>(
    ops: Operations,
    rows: readonly RowType[],
    reading: Reading = 'logProbabilities',
    signal?: AbortSignal,
  ) {
    const { model, tuning, temperature } = this
    const reader = readers[reading]
    const pack = packRows(rows, reader.mark)
    return { output: await reader.read(model, ops, pack, { tuning, temperature, signal }), byRow: pack.byRow }
  }

  /** Yields each row with a reading of each of its examples, in no particular order. The default is log-probabilities. */
  async *predict<RowType extends Row>(
    rows: readonly RowType[],
    signal?: AbortSignal,
    reading?: Reading,
  ): AsyncGenerator<[RowType, Float32Array[]]> {
    for (const batch of microBatches(rows, this.limits)) {
      using graph = new Graph(this.model.device)
      const { output, byRow } = await this.read(new Operations(graph), batch, reading, signal)
      yield* byRow(await graph.evaluate(output, signal))
    }
  }
}
