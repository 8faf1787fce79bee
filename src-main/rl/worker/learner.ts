import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { ROUND_FILE } from '../../contract/checkpoint'
import type { Recipe } from '../../contract/recipe'
import type { AgentBatch } from '../../contract/workers/trainer'
import type { Adapter } from '../../models/adapters/adapter'
import { readAdapter, writeAdapter } from '../../models/adapters/adapter-file'
import { Lora } from '../../models/adapters/lora'
import { LanguageLearner } from '../../training/language-learner'
import type { Gradient, Learner } from '../../training/loop'
import { addTo, type MetricSums } from '../../training/metric-sums'
import type { Objective } from '../../training/objectives/objective'
import { Policy } from '../../training/policy'
import { type EpisodeRow, episodeRows } from './episode-rows'
import { predictAll, type Predicted } from './objectives/grpo'
import { rlObjectiveFor } from './objectives/registry'

/** Trains an adapter on episodes, and remembers what it was when the round began. */
export class AgentLearner implements Learner<AgentBatch>, Disposable {
  readonly policy: Policy
  readonly objective: Objective<EpisodeRow>
  readonly gradient: Gradient
  private readonly learner: LanguageLearner<EpisodeRow>
  /** Undefined between rounds. */
  private atRoundStart: Adapter | undefined

  constructor(
    private readonly lora: Lora,
    start: Policy,
    private readonly recipe: Recipe,
  ) {
    this.policy = new Policy(start.model, lora, recipe)
    this.objective = rlObjectiveFor(recipe, start, (rows, signal) => this.recompute(rows, signal))
    this.learner = new LanguageLearner(this.policy, this.objective, recipe)
    this.gradient = this.learner.gradient
  }

  get isInRound(): boolean {
    return this.atRoundStart !== undefined
  }

  /** The weights that samplers should have: those that the current round, or the next, starts from. */
  publish(path: string): Promise<void> {
    return writeAdapter(path, this.policy.model, this.atRoundStart ?? this.lora.read())
  }

  async accumulate(
    { experiences, tokens, measures, ends_round }: AgentBatch,
    signal?: AbortSignal,
  ): Promise<MetricSums> {
    const sums = await this.learner.accumulate(episodeRows(experiences), signal)
    addTo(sums, { loss: 0, count: 0, measures })
    this.atRoundStart = ends_round ? undefined : (this.atRoundStart ?? this.lora.read())
    return { ...sums, tokens }
  }

  apply(learningRate: number, gradientScale: number): Promise<void> {
    return this.learner.apply(learningRate, gradientScale)
  }

  async save(folder: string): Promise<void> {
    await this.learner.save(folder)
    if (this.isInRound) await this.publish(join(folder, ROUND_FILE))
  }

  async load(folder: string): Promise<void> {
    await this.learner.load(folder)
    const path = join(folder, ROUND_FILE)
    this.atRoundStart = existsSync(path) ? await readAdapter(path, this.policy.model) : undefined
  }

  private async recompute(rows: EpisodeRow[], signal?: AbortSignal): Promise<Predicted | undefined> {
    if (!this.atRoundStart || rows.length === 0) return undefined
    const { model } = this.policy
    using old = new Lora(model, this.atRoundStart)
    return await predictAll(new Policy(model, old, this.recipe), rows, signal)
  }

  [Symbol.dispose](): void {
    this.learner[Symbol.dispose]()
  }
}
