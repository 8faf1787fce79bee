import { existsSync } from 'node:fs'
import type { Recipe } from '../../contract/recipe'
import type { Adapter } from '../../models/adapters/adapter'
import { readAdapter, writeAdapter } from '../../models/adapters/adapter-file'
import { Lora } from '../../models/adapters/lora'
import type { LanguageModel } from '../../models/language-model'
import { Policy } from '../../training/policy'
import type { Reading } from '../../training/readings'
import type { EpisodeRow } from './episode-rows'
import { predictAll, type RowReadings } from './objectives/grpo'

/** The weights that an adapter began the current round with: the old policy, or the old critic. */
export class RoundStart {
  /** Undefined between rounds, when they are the same as the current weights. */
  private adapter: Adapter | undefined

  constructor(
    private readonly model: LanguageModel,
    private readonly lora: Lora,
    private readonly recipe: Recipe,
  ) {}

  get isInRound(): boolean {
    return this.adapter !== undefined
  }

  /** Call this for each step, before the weights are updated. */
  advance(endsRound: boolean): void {
    this.adapter = endsRound ? undefined : (this.adapter ?? this.lora.read())
  }

  /** Returns what the old weights predict, or undefined while they are still the current ones. */
  async predict(
    rows: readonly EpisodeRow[],
    signal?: AbortSignal,
    reading?: Reading,
  ): Promise<RowReadings | undefined> {
    if (!this.adapter || rows.length === 0) return undefined
    using old = new Lora(this.model, this.adapter)
    return await predictAll(new Policy(this.model, old, this.recipe), rows, signal, reading)
  }

  /** Writes the weights that the current round, or else the next, starts from. */
  write(path: string): Promise<void> {
    return writeAdapter(path, this.model, this.adapter ?? this.lora.read())
  }

  /** Writes a file only in the middle of a round. */
  async save(path: string): Promise<void> {
    if (this.isInRound) await this.write(path)
  }

  async load(path: string): Promise<void> {
    this.adapter = existsSync(path) ? await readAdapter(path, this.model) : undefined
  }
}
