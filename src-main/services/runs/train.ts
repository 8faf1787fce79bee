import { join } from 'node:path'
import { toFailure } from '../../contract/errors'
import { isAgent } from '../../contract/methods'
import type { Progress } from '../../contract/progress'
import { type Run, Score } from '../../contract/run'
import type { ProcessGroup } from '../../contract/workers/ranks'
import type { Job, TrainUpdate } from '../../contract/workers/trainer'
import { RolloutCoordinator } from '../../rl/host/rollout-coordinator'
import type { Context } from '../../runtime/context'
import { bindingWarning } from '../../runtime/mpi-launcher'
import { PeakMemory } from '../../runtime/peak-memory'
import { runFiles } from '../../runtime/run-files'
import type { WorkerOf } from '../../runtime/supervisor'
import { insertEvaluation, insertStep, listEvaluations } from '../../store/measurements'
import { addWarning, findEnding, findRun, updateRun } from '../../store/runs'
import { forecastJobFor } from '../forecasts/prepare'
import { modelOf } from '../targets'
import {
  forecasterWeights,
  inspectCheckpoint,
  makeRoomForNext,
  recordCheckpoint,
  tidyCheckpoints,
  trainedWeights,
} from './checkpoints'
import { EventFile } from './events'
import { jobFor } from './prepare'
import { hashesOf } from './resume'
import { SampleReplies } from './samples'

const PROGRESS_INTERVAL_MS = 200

/** `saved` is the run as it stands, with the checkpoint of `step`. */
type Scorer = (step: number, saved: Run) => Promise<Score>

/** Trains one run in a worker, from its newest checkpoint if it has one, and stores what the worker reports. */
export class Training {
  private readonly id: string
  private events: EventFile | undefined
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
    await using _events = (this.events = new EventFile(this.context, this.run))
    try {
      return await (this.run.recipe.method === 'forecast' ? this.trainForecaster(signal) : this.train(signal))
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
    const { checkpoints, snapshots } = files
    const compared = join(context.home.compared, model.sha256)
    const course = {
      checkpoints,
      snapshots,
      compared,
      resume,
      hashes: hashesOf(context, id),
      processGroup: this.processGroup(model),
    }

    using _cores = supervisor.claim(job.engine.threads)
    const samples = new SampleReplies(context, run, model.path, signal)
    const onProgress = (progress: Progress) => this.showProgress(progress)
    await using coordinator = isAgent(run.recipe.method)
      ? await RolloutCoordinator.open(context, run, job.engine, { signal, report: onProgress })
      : undefined
    try {
      await using trainer = supervisor.start('trainer', { log: files.log, asRank: true })
      using memory = this.watchMemory(trainer, () => coordinator?.pids ?? [])
      const options = { signal, onUpdate: (update: TrainUpdate) => this.store(update, samples) }
      const { finished } = await (coordinator?.train(trainer, { ...job, ...course }, options) ??
        trainer.call('train', { ...job, ...course }, options))
      await memory.sample()
      if (finished || findEnding(db, id) !== 'stopped') return finished
      if (!coordinator) await this.scoreLastStep(this.scorer(trainer, job))
      // It may have been stopped for what its tools were doing, or because they had failed.
      else if (!coordinator.changesThings)
        await this.scoreLastStep(async (step, saved) =>
          coordinator.score(step, await trainedWeights(context, saved, step)),
        ).catch((error) => addWarning(db, id, `It could not be scored. ${toFailure(error).message}`))
      return false
    } finally {
      await samples.finished()
    }
  }

  private async trainForecaster(signal: AbortSignal): Promise<boolean> {
    const { context, run, id } = this
    const { folder, checkpoints, log } = runFiles(context.home, id)
    const resume = run.checkpoints.at(-1) ?? null
    const job = forecastJobFor(run.recipe, folder, await this.threads(resume))
    using _cores = context.supervisor.claim(job.engine.threads)
    await using worker = context.supervisor.start('forecaster', { log, asRank: true })
    using memory = this.watchMemory(worker)
    const options = { signal, onUpdate: (update: TrainUpdate) => this.store(update) }
    const { finished } = await worker.call(
      'train',
      { ...job, checkpoints, resume, hashes: hashesOf(context, id), processGroup: this.processGroup(null) },
      options,
    )
    await memory.sample()
    if (finished || findEnding(context.db, id) !== 'stopped') return finished
    await this.scoreLastStep(async (step, saved) => {
      const weights = await forecasterWeights(context, saved, step)
      const onUpdate = (progress: Progress) => this.showProgress(progress)
      return Score.parse(await worker.call('evaluate', { ...job, weights, frames: job.eval! }, { onUpdate }))
    })
    return false
  }

  private processGroup(model: ProcessGroup['model']): ProcessGroup | undefined {
    const { launcher } = this.context.supervisor
    const warning = launcher && bindingWarning(launcher)
    if (warning) addWarning(this.context.db, this.id, warning)
    return launcher && { size: launcher.size, claims: launcher.claims, model }
  }

  private watchMemory(worker: { pid: number | undefined }, helpers?: () => number[]): PeakMemory {
    const onHigher = (peak_mb: number) =>
      peak_mb > (this.run.peak_mb ?? 0) && updateRun(this.context.db, this.id, { peak_mb })
    return new PeakMemory(worker, onHigher, helpers)
  }

  /** Training takes every core unless the recipe says otherwise, or the run began with fewer. */
  private async threads(resume: number | null): Promise<number> {
    const state = resume === null ? undefined : await inspectCheckpoint(this.context, this.id, resume)
    const { method, mode, threads } = this.run.recipe
    // Such a trainer had only its share of them.
    const wasSharing = isAgent(method) && mode === 'async'
    const before = state && 'plan' in state && !wasSharing ? state.plan.threads : Infinity
    return threads ?? Math.min(before, this.context.supervisor.cores)
  }

  private store(update: TrainUpdate, samples?: SampleReplies): void {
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
        this.events?.add('train', update.step)
        break
      case 'evaluation':
        insertEvaluation(context.db, id, update.evaluation)
        this.events?.add('held_out', update.evaluation)
        break
      case 'checkpoint':
        recordCheckpoint(context, id, update)
        if (update.step !== findRun(context.db, id)!.total_steps) makeRoomForNext(context, id)
        break
      case 'diverged':
        this.lastSoundStep = update.last_good
        break
      case 'snapshot':
        return samples?.add(update.step, update.trained)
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

  private scorer(trainer: WorkerOf<'trainer'>, job: Job): Scorer {
    const onUpdate = (progress: Progress) => this.showProgress(progress)
    return async (step, saved) => {
      const trained = await trainedWeights(this.context, saved, step)
      return trainer.call('evaluate', { ...job, tokens: job.eval!, trained }, { onUpdate })
    }
  }

  private async scoreLastStep(scorer: Scorer): Promise<void> {
    const { context, id } = this
    const run = findRun(context.db, id)!
    const step = run.checkpoints.at(-1)
    if (!run.data?.eval_rows || step === undefined || listEvaluations(context.db, id, step - 1).length > 0) return
    const score = await scorer(step, run)
    insertEvaluation(context.db, id, { ...score, step })
    this.events?.add('held_out', { ...score, step })
  }
}
