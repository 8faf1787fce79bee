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
import { predictAll, type RowLogProbabilities } from './objectives/grpo'
import { rlObjectiveFor } from './objectives/registry'

/** Trains an adapter on episodes. It keeps a copy of the adapter from the start of the round, as the old policy. */
export class AgentLearner implements Learner<AgentBatch>, Disposable {
  readonly policy: Policy
  readonly objective: Objective<EpisodeRow>
  readonly gradient: Gradient
  private readonly learner: LanguageLearner<EpisodeRow>
  /** The old policy's weights. Undefined between rounds, when they are the same as the current ones. */
  private oldAdapter: Adapter | undefined

  constructor(
    private readonly lora: Lora,
    reference: Policy,
    private readonly recipe: Recipe,
  ) {
    this.policy = new Policy(reference.model, lora, recipe)
    this.objective = rlObjectiveFor(recipe, reference, (rows, signal) => this.predictOld(rows, signal))
    this.learner = new LanguageLearner(this.policy, this.objective, recipe)
    this.gradient = this.learner.gradient
  }

  get isInRound(): boolean {
    return this.oldAdapter !== undefined
  }

  /** Writes the adapter that samplers should use: the one that the current round, or else the next, starts from. */
  publish(path: string): Promise<void> {
    return writeAdapter(path, this.policy.model, this.oldAdapter ?? this.lora.read())
  }

  async accumulate(
    { experiences, tokens, measures, ends_round }: AgentBatch,
    signal?: AbortSignal,
  ): Promise<MetricSums> {
    const sums = await this.learner.accumulate(episodeRows(experiences), signal)
    addTo(sums, { loss: 0, count: 0, measures })
    this.oldAdapter = ends_round ? undefined : (this.oldAdapter ?? this.lora.read())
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
    this.oldAdapter = existsSync(path) ? await readAdapter(path, this.policy.model) : undefined
  }

  /** Returns log-probabilities under the old policy, or undefined while that is still the current policy. */
  private async predictOld(rows: EpisodeRow[], signal?: AbortSignal): Promise<RowLogProbabilities | undefined> {
    if (!this.oldAdapter || rows.length === 0) return undefined
    const { model } = this.policy
    using old = new Lora(model, this.oldAdapter)
    return await predictAll(new Policy(model, old, this.recipe), rows, signal)
  }

  [Symbol.dispose](): void {
    this.learner[Symbol.dispose]()
  }
}
