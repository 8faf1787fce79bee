/** PPO's critic: an adapter and a head of its own on the policy's base model, which predict the rewards to come. */
import { join } from 'node:path'
import { CRITIC_PREFIX, ROUND_FILE } from '../../contract/checkpoint'
import type { Recipe } from '../../contract/recipe'
import type { CriticStart } from '../../contract/workers/critic'
import { freshAdapter } from '../../models/adapters/adapter'
import { readAdapter } from '../../models/adapters/adapter-file'
import { Lora } from '../../models/adapters/lora'
import type { LanguageModel } from '../../models/language-model'
import { LanguageLearner } from '../../training/language-learner'
import type { Gradient } from '../../training/loop'
import type { LossFn } from '../../training/objectives/objective'
import { Policy } from '../../training/policy'
import { byExample, type EpisodeRow } from './episode-rows'
import { generalisedAdvantages, valueLoss } from './objectives/gae'
import { RoundStart } from './round-start'

/** The critic's view of one episode. The arrays have an entry for each trained token. */
export interface Appraisal {
  /** The values that the critic gave when the round began. */
  values: number[]
  advantages: number[]
  /** The value loss, summed over the tokens, before `value_weight`. */
  loss: number
}

type RewardsOf = (row: EpisodeRow) => number[]

export class Critic implements Disposable {
  readonly gradient: Gradient
  readonly roundStart: RoundStart
  private readonly learner: LanguageLearner<EpisodeRow>
  private lossFn: LossFn<EpisodeRow> | undefined

  /** The critic takes over `lora`, and disposes of it. A value is the head's output times `scale`, plus `shift`. */
  constructor(
    model: LanguageModel,
    readonly lora: Lora,
    private readonly recipe: Recipe,
    private readonly units: Pick<CriticStart, 'scale' | 'shift'> = { scale: 1, shift: 0 },
  ) {
    this.roundStart = new RoundStart(model, lora, recipe)
    this.learner = new LanguageLearner(
      new Policy(model, lora, recipe),
      { reads: 'values', prepare: () => Promise.resolve(this.lossFn!), divergenceThreshold: () => Infinity },
      recipe,
    )
    this.gradient = this.learner.gradient
  }

  /** Opens a copy of the reward model, or else a fresh critic, whose head is zero so that it adds no noise at first. */
  static async open(model: LanguageModel, recipe: Recipe, start: CriticStart | undefined): Promise<Critic> {
    const adapter = start
      ? await readAdapter(start.adapter, model)
      : { ...freshAdapter(model.spec, recipe), head: new Float32Array(model.spec.width) }
    return new Critic(model, new Lora(model, adapter), recipe, start)
  }

  /**
   * Appraises each episode, and sets the gradient to that of the weighted value loss. In a round's first step the old
   * values are the current ones, so one pass does both.
   */
  async accumulate(rows: readonly EpisodeRow[], rewardsOf: RewardsOf, signal?: AbortSignal) {
    const { recipe } = this
    const { scale, shift } = this.units
    const oldOutputs = await this.roundStart.predict(rows, signal, 'values')
    const appraisals = new Map<EpisodeRow, Appraisal>()

    this.lossFn = (row, sequences) => {
      const outputs = sequences.flatMap((values) => [...values])
      const values = (oldOutputs?.get(row) ?? outputs).map((output) => scale * output + shift)
      const advantages = generalisedAdvantages(rewardsOf(row), values, recipe)
      const tokens = values.map((old, at) =>
        valueLoss(scale * outputs[at]! + shift, old, old + advantages[at]!, recipe.value_clip),
      )
      const loss = tokens.reduce((sum, token) => sum + token.loss, 0)
      appraisals.set(row, { values, advantages, loss })
      const gradients = tokens.map(({ gradient }) => recipe.value_weight * scale * gradient)
      return { loss, count: tokens.length, gradients: byExample(sequences, gradients) }
    }
    await this.learner.accumulate(rows, signal)
    return appraisals
  }

  /** `learningRate` is the policy's. */
  apply(learningRate: number, gradientScale: number): Promise<void> {
    return this.learner.apply(learningRate * this.recipe.critic_rate_factor, gradientScale)
  }

  async save(folder: string): Promise<void> {
    await this.learner.save(folder, CRITIC_PREFIX)
    await this.roundStart.save(join(folder, CRITIC_PREFIX + ROUND_FILE))
  }

  async load(folder: string): Promise<void> {
    await this.learner.load(folder, CRITIC_PREFIX)
    await this.roundStart.load(join(folder, CRITIC_PREFIX + ROUND_FILE))
  }

  [Symbol.dispose](): void {
    this.learner[Symbol.dispose]()
    this.lora[Symbol.dispose]()
  }
}
