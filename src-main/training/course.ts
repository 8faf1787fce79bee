/** What happens between the steps of any run: scoring, saving, and ending early. */
import type { Standing } from '../contract/checkpoint'
import { toFailure } from '../contract/errors'
import type { CallContext } from '../contract/protocol'
import type { Recipe } from '../contract/recipe'
import { keepsBest } from '../contract/recipe-rules'
import { badness, type Score, type Step } from '../contract/run'
import { learningRate } from '../contract/schedules'
import type { TrainUpdate } from '../contract/workers/trainer'
import type { BatchSource } from './batches'
import { watchLoss } from './divergence'
import { type Learner, steps } from './loop'

export interface Subject<Batch> {
  recipe: Recipe
  source: BatchSource<Batch> & { stepsInEpoch: number }
  learner: Learner<Batch>
  hopeless: (firstLoss: number) => number
  /** Undefined when nothing is held out. */
  score: ((step: number) => Promise<Score>) | undefined
  /** Hands the weights over for sample replies. */
  snapshot?: ((step: number) => Promise<void>) | undefined
  /** Writes a checkpoint, and returns the hash of its state file. */
  save: (standing: Standing) => Promise<string>
}

export const atStart: Standing = {
  step: 0,
  first_loss: null,
  bad_since: null,
  skipped: 0,
  last_good: 0,
  scored: null,
  best_loss: null,
  scores_since_best: 0,
}

/** At the ends of epochs, but no more than 20 times, and at least 4 times in a run that is long enough. */
function usualInterval({ steps, stepsInEpoch }: Subject<unknown>['source']): number {
  return Math.min(stepsInEpoch * Math.ceil(steps / stepsInEpoch / 20), Math.max(10, Math.ceil(steps / 4)))
}

export class Course<Batch> {
  private readonly standing: Standing
  private saved: { step: number; at: number }
  private readonly warned = new Set<string>()

  constructor(
    private readonly subject: Subject<Batch>,
    from: Standing,
    private readonly call: CallContext<TrainUpdate>,
  ) {
    this.standing = { ...from }
    this.saved = { step: from.step, at: performance.now() }
  }

  /** False when it was cancelled. Either way its last step is saved. */
  async run(): Promise<boolean> {
    const { signal, report } = this.call
    try {
      await this.train()
    } catch (error) {
      const { code } = toFailure(error)
      if (code === 'diverged') report({ event: 'diverged', last_good: this.standing.last_good })
      if (code === 'out_of_memory' || code === 'rank_lost') await this.trySaving()
      if (!signal.aborted || error !== signal.reason) throw error
      await this.save()
      return false
    }
    await this.save()
    return true
  }

  private async train(): Promise<void> {
    const { recipe, source, learner } = this.subject
    const { standing } = this
    const taken = steps({
      source,
      learner,
      after: standing.step,
      rate: (step) => learningRate(recipe, step, source.steps),
      mostNorm: recipe.max_grad_norm || Infinity,
      signal: this.call.signal,
    })

    await this.scoreWhenDue()
    if (this.isOutOfPatience()) return
    for await (const step of taken) {
      this.record(step)
      const isBest = await this.scoreWhenDue()
      if (this.isOutOfPatience() || step.step === source.steps) return
      if (standing.bad_since === null && (this.isTimeToSave() || (isBest && keepsBest(recipe)))) await this.trySaving()
    }
  }

  private record(step: Step): void {
    const { standing } = this
    standing.step = step.step
    standing.first_loss ??= step.loss
    this.call.report({ event: 'step', step })
    if (step.loss === null) {
      this.warnOnce('skip', `Step ${step.step} was skipped, because its loss or gradient was not a finite number.`)
    }
    const { recipe, source, hopeless } = this.subject
    watchLoss(standing, step.loss, recipe.max_loss ?? hopeless(standing.first_loss ?? Infinity), source.steps)
    // A step's loss is that of the weights which the step before it left.
    if (standing.bad_since === null && this.saved.step === step.step - 1) standing.last_good = this.saved.step
  }

  /** True when the score is the best since training began. */
  private async scoreWhenDue(): Promise<boolean> {
    const { recipe, source, score, snapshot } = this.subject
    const { standing } = this
    const { step } = standing
    const isDue = step % (recipe.eval_every ?? usualInterval(source)) === 0 || step === source.steps
    if (!isDue || standing.scored === step) return false

    const result = await score?.(step)
    standing.scored = step
    if (result) this.call.report({ event: 'evaluation', evaluation: { ...result, step } })
    await snapshot?.(step).catch((error) =>
      this.warnOnce('sample', `No sample replies could be made. ${toFailure(error).message}`),
    )
    if (!result || step === 0) return false

    const isBest = badness(result) < (standing.best_loss ?? Infinity)
    if (isBest) standing.best_loss = badness(result)
    standing.scores_since_best = isBest ? 0 : standing.scores_since_best + 1
    return isBest
  }

  private isOutOfPatience(): boolean {
    const { step, scores_since_best } = this.standing
    if (scores_since_best < (this.subject.recipe.patience ?? Infinity) || step === this.subject.source.steps)
      return false
    this.warnOnce('patience', `It ended early, at step ${step}, because the held-out score had stopped improving.`)
    return true
  }

  private isTimeToSave(): boolean {
    const { checkpoint_every, checkpoint_minutes } = this.subject.recipe
    const minutes = (performance.now() - this.saved.at) / 60_000
    return this.standing.step % (checkpoint_every ?? Infinity) === 0 || minutes >= (checkpoint_minutes || Infinity)
  }

  private async save(): Promise<void> {
    const { step, bad_since, last_good } = this.standing
    if (this.saved.step === step) return
    if (bad_since !== null) {
      this.warnOnce(
        'suspect',
        `The loss has been very high since step ${bad_since}, so the weights of step ${step} may be ruined. A lower learning rate would help.`,
      )
    }
    this.call.report({ event: 'checkpoint', step, last_good, sha256: await this.subject.save(this.standing) })
    this.saved = { step, at: performance.now() }
  }

  /** Ending the run would lose the very work that could not be saved, and there may be room by the next try. */
  private async trySaving(): Promise<void> {
    try {
      await this.save()
    } catch (error) {
      this.saved.at = performance.now()
      const { message, hint } = toFailure(error)
      this.warnOnce('save', `Step ${this.standing.step} could not be saved. ${message} ${hint}`)
    }
  }

  private warnOnce(topic: string, message: string): void {
    if (!this.warned.has(topic)) this.call.report({ event: 'warning', message })
    this.warned.add(topic)
  }
}
