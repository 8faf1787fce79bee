import { join } from 'node:path'
import { ROUND_FILE } from '../../contract/checkpoint'
import type { Recipe } from '../../contract/recipe'
import type { AgentBatch } from '../../contract/workers/trainer'
import type { Lora } from '../../models/adapters/lora'
import { joinGradients } from '../../training/gradient'
import { LanguageLearner } from '../../training/language-learner'
import type { BatchTotals, Gradient, Learner } from '../../training/loop'
import { addTo, type MetricSums } from '../../training/metric-sums'
import type { Objective } from '../../training/objectives/objective'
import { Policy } from '../../training/policy'
import type { Critic } from './critic'
import { type EpisodeRow, episodeRows } from './episode-rows'
import { rlObjectiveFor } from './objectives/registry'
import { RoundStart } from './round-start'

/**
 * Trains an adapter on episodes, and with it the method's critic, if it has one. The two have an optimizer each, and
 * their gradients are clipped as one.
 */
export class AgentLearner implements Learner<AgentBatch>, Disposable {
  readonly policy: Policy
  readonly objective: Objective<EpisodeRow>
  readonly gradient: Gradient
  readonly batchStatistic: Learner<AgentBatch>['batchStatistic']
  /** The old policy, which is also the one that samplers use. */
  readonly roundStart: RoundStart
  private readonly learner: LanguageLearner<EpisodeRow>

  constructor(
    lora: Lora,
    reference: Policy,
    recipe: Recipe,
    private readonly critic?: Critic,
  ) {
    this.policy = new Policy(reference.model, lora, recipe)
    this.roundStart = new RoundStart(reference.model, lora, recipe)
    this.objective = rlObjectiveFor(recipe, reference, (rows, signal) => this.roundStart.predict(rows, signal), critic)
    this.learner = new LanguageLearner(this.policy, this.objective, recipe)
    const { gradient, batchStatistic } = this.learner
    this.gradient = critic ? joinGradients(gradient, critic.gradient) : gradient
    this.batchStatistic = batchStatistic && ((batch, signal) => batchStatistic(episodeRows(batch.experiences), signal))
  }

  async accumulate(
    { experiences, tokens, measures, ends_round }: AgentBatch,
    signal?: AbortSignal,
    totals?: BatchTotals,
  ): Promise<MetricSums> {
    const sums = await this.learner.accumulate(episodeRows(experiences), signal, totals)
    addTo(sums, { loss: 0, count: 0, measures })
    this.roundStart.advance(ends_round)
    this.critic?.roundStart.advance(ends_round)
    return { ...sums, tokens }
  }

  async apply(learningRate: number, gradientScale: number): Promise<void> {
    await this.learner.apply(learningRate, gradientScale)
    await this.critic?.apply(learningRate, gradientScale)
  }

  async save(folder: string): Promise<void> {
    await this.learner.save(folder)
    await this.roundStart.save(join(folder, ROUND_FILE))
    await this.critic?.save(folder)
  }

  async load(folder: string): Promise<void> {
    await this.learner.load(folder)
    await this.roundStart.load(join(folder, ROUND_FILE))
    await this.critic?.load(folder)
  }

  [Symbol.dispose](): void {
    this.learner[Symbol.dispose]()
  }
}
