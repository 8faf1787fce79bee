import { join } from 'node:path'
import { toFailure } from '../../contract/errors'
import type { Model } from '../../contract/model'
import type { Progress } from '../../contract/progress'
import type { Results } from '../../contract/results'
import type { Run, Score } from '../../contract/run'
import { rankingMetric } from '../../contract/scoring-recipe'
import type { ProcessGroup } from '../../contract/workers/ranks'
import type { TrainJob, TrainUpdate } from '../../contract/workers/trainer'
import type { Context } from '../../runtime/context'
import { bindingWarning } from '../../runtime/mpi-launcher'
import { PeakMemory } from '../../runtime/peak-memory'
import { runFiles } from '../../runtime/run-files'
import { templateSettingsOfRun } from '../../store/models'
import { write } from '../../store/database'
import { insertEvaluation, insertStep, listEvaluations } from '../../store/measurements'
import { insertResults } from '../../store/results'
import { addWarning, findEnding, findRun, updateRun } from '../../store/runs'
import { modelOf } from '../targets'
import { hashesOf, inspectCheckpoint, makeRoomForNext, recordCheckpoint, tidyCheckpoints } from './checkpoints'
import { EventFile } from './events'
import { trainingJobFor } from './prepare'
import { teacherOfRun } from './teacher'

const PROGRESS_INTERVAL_MS = 200

/** Scores the checkpoint of `step`. `saved` is the run as read from the database after that checkpoint was recorded. */
type Scorer = (step: number, saved: Run) => Promise<Score>

/** The host's side of one session of training, from a start or a resume to its end. Every kind of run uses it. */
export class TrainingSession implements AsyncDisposable {
  readonly files: ReturnType<typeof runFiles>
  private readonly id: string
  private readonly events: EventFile
  /** The step of the checkpoint that training continues from. */
  private readonly resume: number | null
  private progressAt = 0
  private lastGoodStep = Infinity

  constructor(
    readonly context: Context,
    readonly run: Run,
    /** Aborted when the host closes. */
    readonly closing: AbortSignal,
    private readonly onStored: (update: TrainUpdate['event']) => void,
  ) {
    this.id = run.run
    this.files = runFiles(context.home, run.run)
    this.events = new EventFile(context, run)
    this.resume = run.checkpoints.at(-1) ?? null
  }

  /**
   * Training takes every core unless the recipe says otherwise. A resumed run takes no more than its checkpoint was
   * made with, since the number of threads affects the last digits of the result.
   */
  async threads({ asCheckpointed = true } = {}): Promise<number> {
    const state = this.resume === null ? undefined : await inspectCheckpoint(this.context, this.id, this.resume)
    const before = asCheckpointed && state && 'plan' in state ? state.plan.threads : Infinity
    return this.run.recipe.threads ?? Math.min(before, this.context.supervisor.cores)
  }

  /** The fields of a training job that are the same for every kind of run. */
  commonJobFields(model: ProcessGroup['model']) {
    const { launcher } = this.context.supervisor
    const warning = launcher && bindingWarning(launcher)
    if (warning) addWarning(this.context.db, this.id, warning)
    return {
      checkpoints: this.files.checkpoints,
      resume: this.resume,
      hashes: hashesOf(this.context, this.id),
      processGroup: launcher && {
        size: launcher.size,
        claims: launcher.claims,
        model,
        template: templateSettingsOfRun(this.context.db, this.run),
      },
    }
  }

  /** The job that trains this run's language model. */
  async languageJob(signal: AbortSignal, threads: number): Promise<{ model: Model; job: TrainJob }> {
    const { context, run, files } = this
    // The run may have waited hours for its turn, so the model's file is checked again.
    const model = await modelOf(context, run, { signal })
    const job = {
      ...trainingJobFor(run.recipe, model, files.folder, threads),
      ...this.commonJobFields(model),
      teacher: await teacherOfRun(context, run, { signal }),
      snapshots: files.snapshots,
      compared: join(context.home.compared, model.sha256),
    }
    return { model, job }
  }

  /** Records the combined peak memory of a worker and of the processes whose ids `helpers` returns. */
  watchMemory(worker: { pid: number | undefined }, helpers?: () => number[]): PeakMemory {
    const onHigher = (peak_mb: number) =>
      peak_mb > (this.run.peak_mb ?? 0) && updateRun(this.context.db, this.id, { peak_mb })
    return new PeakMemory(worker, onHigher, helpers)
  }

  /** Writes an update from the worker into the database. */
  readonly store = (update: TrainUpdate): void => {
    const { context, id } = this
    switch (update.event) {
      case 'ready': {
        const { total_steps, device, kernels } = update
        updateRun(context.db, id, { status: 'running', progress: null, total_steps, device, kernels })
        break
      }
      case 'progress':
        return this.showProgress(update.progress)
      case 'step':
        insertStep(context.db, id, update.step)
        this.events.add('train', update.step)
        break
      case 'evaluation':
        insertEvaluation(context.db, id, update.evaluation)
        this.events.add('held_out', update.evaluation)
        break
      case 'checkpoint':
        recordCheckpoint(context, id, update)
        if (update.step !== findRun(context.db, id)!.total_steps) makeRoomForNext(context, id)
        break
      case 'diverged':
        this.lastGoodStep = update.last_good
        break
      case 'warning':
        addWarning(context.db, id, update.message)
        break
      case 'snapshot':
        // A snapshot is not stored. The kind of run that asks for snapshots handles them itself.
        break
    }
    this.onStored(update.event)
  }

  readonly showProgress = (progress: Progress): void => {
    if (Date.now() - this.progressAt < PROGRESS_INTERVAL_MS) return
    this.progressAt = Date.now()
    updateRun(this.context.db, this.id, { progress })
    this.onStored('progress')
  }

  /** Scores the last checkpoint of a run that the user has stopped. A paused run is not scored. */
  async scoreIfStopped(scorer: Scorer): Promise<void> {
    const { context, id } = this
    if (findEnding(context.db, id) !== 'stopped') return
    const run = findRun(context.db, id)!
    const step = run.checkpoints.at(-1)
    if (!run.data?.eval_rows || step === undefined || listEvaluations(context.db, id, step - 1).length > 0) return
    const score = await scorer(step, run)
    insertEvaluation(context.db, id, { ...score, step })
    this.events.add('held_out', { ...score, step })
  }

  /**
   * Has `score` score the run on its task, once its trainer has exited. A stop ends training but not this, whereas a
   * pause or the host's closing interrupts it, and the result is then false. A failure is only a warning.
   */
  async scoreOnTask(signal: AbortSignal, score: (signal: AbortSignal) => Promise<void>): Promise<boolean> {
    const { context, id } = this
    const paused = new AbortController()
    const onEnding = () => findEnding(context.db, id) !== 'stopped' && paused.abort()
    if (signal.aborted) onEnding()
    signal.addEventListener('abort', onEnding)
    const interruption = AbortSignal.any([paused.signal, this.closing])
    try {
      interruption.throwIfAborted()
      // The last evaluation may have changed which checkpoint is the best.
      tidyCheckpoints(context, id)
      await score(interruption)
    } catch (error) {
      const { code, message } = toFailure(error)
      if (interruption.aborted || code === 'cancelled') return false
      addWarning(context.db, id, `It could not be scored on its task, but its weights are saved. ${message}`)
    } finally {
      signal.removeEventListener('abort', onEnding)
    }
    return true
  }

  /** Stores a checkpoint's results, and adds their scores to the evaluations before training and at that step. */
  storeResults(results: Results): void {
    const { context, id, run } = this
    const { step, rows: scored_rows, before, after, baselines } = results
    const scores = [...(before ? [{ step: 0, ...before }] : []), { step, ...after }]
    write(context.db, () => {
      const evaluations = listEvaluations(context.db, id)
      for (const score of scores)
        insertEvaluation(context.db, id, {
          ...evaluations.find(({ step }) => step === score.step),
          ...score,
          scored_rows,
        })
      insertResults(context.db, id, results)
      updateRun(context.db, id, { baselines })
    })
    // A metric that ranks the checkpoints is in the event file already, and TensorBoard drops what follows a repeat.
    if (rankingMetric(run.recipe) === undefined) for (const score of scores) this.events.add('held_out', score)
  }

  /** Call it after the worker has exited. It deletes half-written checkpoints, and those saved after a divergence. */
  async [Symbol.asyncDispose](): Promise<void> {
    await using _events = this.events
    tidyCheckpoints(this.context, this.id, this.lastGoodStep)
  }
}
