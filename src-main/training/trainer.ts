/** Drives the training loop for any kind of run, and handles evaluation, checkpoints and early stopping. */
import type { TrainerState } from '../contract/checkpoint'
import { toFailure } from '../contract/errors'
import type { CallContext } from '../contract/protocol'
import type { Recipe } from '../contract/recipe'
import { keepsBest } from '../contract/recipe-rules'
import { type Score, selectionMetric, type Step } from '../contract/run'
import { evaluationInterval, learningRate } from '../contract/schedules'
import type { TrainUpdate } from '../contract/workers/trainer'
import type { BatchSource } from '../datasets/batches'
import { checkDivergence } from './divergence'
import { type Learner, steps } from './loop'

export interface TrainerConfig<Batch> {
  recipe: Recipe
  source: BatchSource<Batch> & { stepsInEpoch: number }
  learner: Learner<Batch>
  /** The loss above which a step counts towards divergence, unless the recipe sets `max_loss`. */
  divergenceThreshold: (firstLoss: number) => number
  /** Evaluates on the held-out data. Undefined when there is none. */
  score: ((step: number) => Promise<Score>) | undefined
  /** Writes the current weights for the host to generate sample replies from. */
  snapshot?: ((step: number) => Promise<void>) | undefined
  /** Writes a checkpoint, and returns the hash of its state file. */
  save: (state: TrainerState) => Promise<string>
}

export const INITIAL_STATE: TrainerState = {
  step: 0,
  first_loss: null,
  bad_since: null,
  skipped: 0,
  last_good: 0,
  scored: null,
  best_loss: null,
  scores_since_best: 0,
}

export class Trainer<Batch> {
  private readonly state: TrainerState
  private lastSave: { step: number; at: number }
  private readonly warned = new Set<string>()

  constructor(
    private readonly config: TrainerConfig<Batch>,
    initialState: TrainerState,
    private readonly call: CallContext<TrainUpdate>,
  ) {
    this.state = { ...initialState }
    this.lastSave = { step: initialState.step, at: performance.now() }
  }

  /** Returns true when training finished, and false when it was cancelled. Either way, the last step is saved. */
  async run(): Promise<boolean> {
    const { signal, report } = this.call
    try {
      await this.train()
    } catch (error) {
      const { code } = toFailure(error)
      if (code === 'diverged') report({ event: 'diverged', last_good: this.state.last_good })
      if (code === 'out_of_memory' || code === 'rank_lost' || code === 'scoring_failed') await this.trySaving()
      if (!signal.aborted || error !== signal.reason) throw error
      await this.save()
      return false
    }
    await this.save()
    return true
  }

  private async train(): Promise<void> {
    const { recipe, source, learner } = this.config
    const { state } = this
    const stepResults = steps({
      source,
      learner,
      after: state.step,
      rate: (step) => learningRate(recipe, step, source.steps),
      maxNorm: recipe.max_grad_norm || Infinity,
      signal: this.call.signal,
    })

    await this.evaluateIfDue()
    if (this.shouldStopEarly()) return
    for await (const step of stepResults) {
      this.record(step)
      const isBest = await this.evaluateIfDue()
      if (this.shouldStopEarly() || step.step === source.steps) return
      if (state.bad_since === null && (this.isTimeToSave() || (isBest && keepsBest(recipe)))) await this.trySaving()
    }
  }

  private record(step: Step): void {
    const { state } = this
    state.step = step.step
    state.first_loss ??= step.loss
    this.call.report({ event: 'step', step })
    if (step.loss === null) {
      this.warnOnce('skip', `Step ${step.step} was skipped, because its loss or gradient was not a finite number.`)
    }
    const { recipe, source, divergenceThreshold } = this.config
    checkDivergence(
      state,
      step.loss,
      recipe.max_loss ?? divergenceThreshold(state.first_loss ?? Infinity),
      source.steps,
    )
    // A step's loss measures the weights that the previous step left, so a good loss vouches for that step's
    // checkpoint.
    if (state.bad_since === null && this.lastSave.step === step.step - 1) state.last_good = this.lastSave.step
  }

  /** Evaluates if this step is due for it. Returns true when the score is the best since training began. */
  private async evaluateIfDue(): Promise<boolean> {
    const { recipe, source, score, snapshot } = this.config
    const { state } = this
    const { step } = state
    const isDue = step % evaluationInterval(recipe, source) === 0 || step === source.steps
    if (!isDue || state.scored === step) return false

    const result = await score?.(step)
    state.scored = step
    if (result) this.call.report({ event: 'evaluation', evaluation: { ...result, step } })
    await snapshot?.(step).catch((error) =>
      this.warnOnce('sample', `No sample replies could be made. ${toFailure(error).message}`),
    )
    if (!result || step === 0) return false

    const isBest = selectionMetric(result, recipe) < (state.best_loss ?? Infinity)
    if (isBest) state.best_loss = selectionMetric(result, recipe)
    state.scores_since_best = isBest ? 0 : state.scores_since_best + 1
    return isBest
  }

  private shouldStopEarly(): boolean {
    const { step, scores_since_best } = this.state
    if (scores_since_best < (this.config.recipe.patience ?? Infinity) || step === this.config.source.steps) return false
    this.warnOnce('patience', `It ended early, at step ${step}, because the held-out score had stopped improving.`)
    return true
  }

  private isTimeToSave(): boolean {
    const { checkpoint_every, checkpoint_minutes } = this.config.recipe
    const minutes = (performance.now() - this.lastSave.at) / 60_000
    return this.state.step % (checkpoint_every ?? Infinity) === 0 || minutes >= (checkpoint_minutes || Infinity)
  }

  private async save(): Promise<void> {
    const { step, bad_since, last_good } = this.state
    if (this.lastSave.step === step) return
    if (bad_since !== null) {
      this.warnOnce(
        'suspect',
        `The loss has been very high since step ${bad_since}, so the weights of step ${step} may be ruined. A lower learning rate would help.`,
      )
    }
    this.call.report({ event: 'checkpoint', step, last_good, sha256: await this.config.save(this.state) })
    this.lastSave = { step, at: performance.now() }
  }

  /**
   * Saves, but only warns on failure. Ending the run would lose the unsaved work, and the disk may have room by the
   * next try.
   */
  private async trySaving(): Promise<void> {
    try {
      await this.save()
    } catch (error) {
      this.lastSave.at = performance.now()
      const { message, hint } = toFailure(error)
      this.warnOnce('save', `Step ${this.state.step} could not be saved. ${message} ${hint}`)
    }
  }

  private warnOnce(topic: string, message: string): void {
    if (!this.warned.has(topic)) this.call.report({ event: 'warning', message })
    this.warned.add(topic)
  }
}
