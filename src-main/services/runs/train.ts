import type { Progress } from '../../contract/progress'
import type { Run } from '../../contract/run'
import type { Job, TrainUpdate } from '../../contract/workers/trainer'
import { insertEvaluation, insertStep, listEvaluations } from '../../store/measurements'
import { addWarning, findEnding, findRun, updateRun } from '../../store/runs'
import type { Context } from '../context'
import type { WorkerOf } from '../supervisor'
import { modelOf } from '../targets'
import { inspectCheckpoint, makeRoomForNext, recordCheckpoint, tidyCheckpoints, trainedWeights } from './checkpoints'
import { runFiles } from './files'
import { PeakMemory } from './memory'
import { jobFor } from './prepare'
import { hashesOf } from './resume'
import { SampleReplies } from './samples'

const PROGRESS_INTERVAL_MS = 200

/** Trains one run in a worker, from its newest checkpoint if it has one, and stores what the worker reports. */
export class Training {
  private readonly id: string
  private progressAt = 0
  private lastSoundStep = Infinity

  constructor(
    private readonly context: Context,
    private readonly run: Run,
    private readonly onStored: (update: TrainUpdate['event']) => void,
  ) {
    this.id = run.run
  }

  /** False when it was stopped or paused. It returns once the worker has given its memory back. */
  async toEnd(signal: AbortSignal): Promise<boolean> {
    try {
      return await this.train(signal)
    } finally {
      tidyCheckpoints(this.context, this.id, this.lastSoundStep)
    }
  }

  private async train(signal: AbortSignal): Promise<boolean> {
    const { context, run, id } = this
    const { db, supervisor } = context
    const files = runFiles(context.home, id)
    // The wait for its turn may have been hours, and the model's file may have changed in them.
    const model = await modelOf(context, run, { signal })
    const resume = run.checkpoints.at(-1) ?? null
    const job = jobFor(run.recipe, model, files.folder, await this.threads(resume))

    const samples = new SampleReplies(context, run, model.path, signal)
    try {
      using _cores = supervisor.claim(job.engine.threads)
      await using trainer = supervisor.start('trainer', { log: files.log })
      using memory = new PeakMemory(trainer, (megabytes) => {
        if (megabytes > (run.peak_mb ?? 0)) updateRun(db, id, { peak_mb: megabytes })
      })
      const { checkpoints, snapshots } = files
      const { finished } = await trainer.call(
        'train',
        { ...job, checkpoints, snapshots, resume, hashes: hashesOf(context, id) },
        { signal, onUpdate: (update) => this.store(update, samples) },
      )
      await memory.sample()
      if (!finished && findEnding(db, id) === 'stopped') await this.scoreLastStep(trainer, job)
      return finished
    } finally {
      await samples.finished()
    }
  }

  /** Training takes every core unless the recipe says otherwise, or the run began with fewer. */
  private async threads(resume: number | null): Promise<number> {
    const state = resume === null ? undefined : await inspectCheckpoint(this.context, this.id, resume)
    const before = state && 'plan' in state ? state.plan.threads : Infinity
    return this.run.recipe.threads ?? Math.min(before, this.context.supervisor.cores)
  }

  private store(update: TrainUpdate, samples: SampleReplies): void {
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
        break
      case 'evaluation':
        insertEvaluation(context.db, id, update.evaluation)
        break
      case 'checkpoint':
        recordCheckpoint(context, id, update)
        if (update.step !== findRun(context.db, id)!.total_steps) makeRoomForNext(context, id)
        break
      case 'diverged':
        this.lastSoundStep = update.last_good
        break
      case 'snapshot':
        return samples.add(update.step, update.trained)
      case 'warning':
        addWarning(context.db, id, update.message)
    }
    this.onStored(update.event)
  }

  private showProgress(progress: Progress): void {
    if (Date.now() - this.progressAt < PROGRESS_INTERVAL_MS) return
    this.progressAt = Date.now()
    updateRun(this.context.db, this.id, { progress })
    this.onStored('progress')
  }

  private async scoreLastStep(trainer: WorkerOf<'trainer'>, job: Job): Promise<void> {
    const { context, id } = this
    const run = findRun(context.db, id)!
    const step = run.checkpoints.at(-1)
    if (job.eval === null || step === undefined || listEvaluations(context.db, id, step - 1).length > 0) return
    const request = { ...job, tokens: job.eval, trained: await trainedWeights(context, run, step) }
    const score = await trainer.call('evaluate', request, { onUpdate: (progress) => this.showProgress(progress) })
    insertEvaluation(context.db, id, { ...score, step })
  }
}
