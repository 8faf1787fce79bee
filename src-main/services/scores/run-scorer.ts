/** Scores a run on its task: its weights at each evaluation if a metric ranks them, and its checkpoint at the end. */
import { existsSync } from 'node:fs'
import { readdir, rm } from 'node:fs/promises'
import { join } from 'node:path'
import { toFailure, WhetstoneError } from '../../contract/errors'
import type { Model } from '../../contract/model'
import type { Score } from '../../contract/run'
import { baselineLabels } from '../../contract/score-text'
import { metricNameOf } from '../../contract/scoring-recipe'
import type { Prompt } from '../../contract/task'
import type { Baseline } from '../../contract/task-metrics'
import type { Trained } from '../../contract/workers/trainer'
import { taskScores } from '../../metrics/task/score'
import { hashOf } from '../../runtime/file-hashes'
import { findRun } from '../../store/runs'
import { trainedWeights } from '../runs/checkpoints'
import type { TrainingSession } from '../runs/training-session'
import type { Target } from '../targets'
import { withGoodPrompt } from './good-prompt'
import { buildResults } from './results'
import { type RunTest, testOfRun } from './run-test'
import { askForReplies, measureReplies, type Scored, scoreExamples, type Turn } from './task-scoring'
import { parentOf, trainedRowNotes } from './trained-rows'

const TRAINED_PREFIX = 'trained-'

export class RunScorer {
  /** Holds each model's replies and marks, so that no pause or kill makes one be asked for twice. */
  private readonly folder: string
  /** The model that the run began with. A run from random weights has none to compare with. */
  private readonly untuned: Target | undefined

  constructor(
    private readonly session: TrainingSession,
    private readonly model: Model,
    private readonly threads: number,
  ) {
    const { run, files } = session
    this.folder = join(files.folder, 'scoring')
    const trained = existsSync(files.start) ? { tuning: 'lora' as const, path: files.start } : null
    this.untuned = run.recipe.init === 'random' ? undefined : { model, run, trained }
  }

  /** Scores weights, or with null those that the run began with. It throws if any metric fails. */
  async scoreWeights(trained: Trained | null, signal: AbortSignal): Promise<Score> {
    const { context, run } = this.session
    const target = trained ? { model: this.model, run, trained } : this.untuned
    if (!target) return {}
    const test = await this.test()
    const turn = trained ? await this.trainedTurn(trained, signal) : this.baselineTurn('untuned', signal)
    const { measurements } = await scoreExamples(context, target, test, turn)
    return { ...taskScores(measurements, run.recipe.seed), scored_rows: test.examples.length }
  }

  /**
   * Scores the checkpoint that the run uses, beside the baselines, and stores the results. A metric or a baseline that
   * fails is left out, with a warning.
   */
  async scoreCheckpoint(signal: AbortSignal): Promise<void> {
    const { context } = this.session
    const run = findRun(context.db, this.session.run.run)!
    if (run.checkpoint === null) return
    const [test, trained] = [await this.test(run.steps), await trainedWeights(context, run)]
    const dropMetric = (entry: string, error: unknown, subject: string) => {
      test.metrics = test.metrics.filter((other) => other !== entry)
      this.leaveOut(`The metric "${metricNameOf(entry)}" of ${subject}`, error)
    }

    const turn = { ...(await this.trainedTurn(trained, signal)), onFailure: dropMetric }
    const scored = await scoreExamples(context, { model: this.model, run, trained }, test, turn)
    if (test.metrics.length === 0) return
    const rivals: [Baseline['name'], Scored][] = []
    for (const name of this.untuned ? (['untuned', 'prompted', 'commonest'] as const) : (['commonest'] as const)) {
      // A metric that fails for a baseline still stands for the trained model.
      const turn = { ...this.baselineTurn(name, signal), onFailure: dropMetric }
      try {
        const outcomes = await this.repliesOf(name, test, turn)
        rivals.push([name, await measureReplies(context, test, outcomes, turn)])
      } catch (error) {
        signal.throwIfAborted()
        this.leaveOut(`The score of ${baselineLabels[name]}`, error)
      }
    }
    const results = buildResults(run, run.checkpoint, test, scored, rivals)
    // The run's own training rows were compared with the held-out ones when they were read.
    results.notes.push(...(await trainedRowNotes(context, parentOf(context, run), this.session.files.eval, signal)))
    this.session.storeResults(results)
    await this.deleteRepliesOfOthers(turn.kept.name)
  }

  private async repliesOf(name: Baseline['name'], test: RunTest, turn: Turn) {
    const { context } = this.session
    if (name === 'commonest')
      return test.examples.map(() => ({ reply: test.task.commonest, ended: true, confidence: 1 }))
    const plain = await askForReplies(context, this.untuned!, test, this.baselineTurn('untuned', turn.signal))
    if (name === 'untuned') return plain
    const rewrite = (prompt: Prompt) => withGoodPrompt(prompt, test.goodPrompt)
    const prompted = await askForReplies(context, this.untuned!, test, turn, rewrite)
    const refusals = prompted.flatMap((outcome) => ('refused' in outcome ? outcome.refused : []))
    if (refusals.length === prompted.length) throw new WhetstoneError('scoring_failed', refusals[0]!, '')
    // A row that is too long for the good prompt keeps its plain reply, since an empty one would flatter the training.
    return prompted.map((outcome, index) => ('refused' in outcome ? plain[index]! : outcome))
  }

  private async test(steps?: number): Promise<RunTest> {
    const { run, files } = this.session
    const test = await testOfRun({ recipe: run.recipe, model: this.model, folder: files.folder }, steps)
    return { ...test, threads: this.threads, log: files.log }
  }

  /** Replies are kept under the hash of the weights, so those of a discarded step are never taken for a later one's. */
  private async trainedTurn({ path }: Trained, signal: AbortSignal) {
    return this.turn(`${TRAINED_PREFIX}${(await hashOf(path))!.slice(0, 16)}`, 'the trained model', signal)
  }

  private baselineTurn(name: Baseline['name'], signal: AbortSignal) {
    return this.turn(name, name === 'commonest' ? 'the commonest answer' : baselineLabels[name], signal)
  }

  private turn(name: string, subject: string, signal: AbortSignal) {
    return { subject, kept: { folder: this.folder, name }, signal, report: this.session.showProgress } satisfies Turn
  }

  private leaveOut(subject: string, error: unknown): void {
    this.session.store({ event: 'warning', message: `${subject} could not be measured. ${toFailure(error).message}` })
  }

  private async deleteRepliesOfOthers(kept: string): Promise<void> {
    for (const name of await readdir(this.folder))
      if (name.startsWith(TRAINED_PREFIX) && !name.startsWith(kept)) await rm(join(this.folder, name), { force: true })
  }
}
