import { randomBytes } from 'node:crypto'
import { appendFileSync, renameSync, rmSync } from 'node:fs'
import { parse } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { type Failure, toFailure, WhetstoneError } from '../../contract/errors'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import { type Run, type RunStatus, Score } from '../../contract/run'
import type { Context } from '../../runtime/context'
import { isMemoryLow } from '../../runtime/free-memory'
import { runFiles } from '../../runtime/run-files'
import { write } from '../../store/database'
import { blameDatabase } from '../../store/health'
import { tryLock } from '../../store/lock'
import { listEvaluations } from '../../store/measurements'
import { type Ending, findEnding, findRun, insertRun, listQueue, updateRun } from '../../store/runs'
import { insertTasks } from '../../store/tasks'
import type { Watcher } from '../watcher'
import { runKindOf } from './kinds/registry'
import { currentRun, interruptOrphans, lockEndedRun } from './orphans'
import type { Prepared } from './prepare'
import { alreadyTrainingError, checkResumable, rewindAndQueue } from './resume'
import { TrainingSession } from './training-session'

const POLL_MS = 250

const lowMemoryFailure: Failure = {
  code: 'out_of_memory',
  message: 'The computer was running out of memory, so the run saved its work and paused.',
  hint: 'Close other programs, and resume it.',
}

/** Starts a new run's log with what was found while its data was read. */
function logWarnings(log: string, warnings: string[]): void {
  try {
    appendFileSync(log, warnings.map((warning) => `Warning: ${warning}\n`).join(''))
  } catch {
    // The database has them too, and a log that cannot be written must not fail the run.
  }
}

/**
 * This host's part of the run queue. The queue itself is the database rows of the active runs, so all the hosts on a
 * home folder share it. Each host trains the runs that it queued, when they become the oldest.
 */
export class RunQueue {
  private readonly owned = new Map<string, { stop: AbortController; ended: Promise<void> }>()
  private readonly closing = new AbortController()

  constructor(
    private readonly context: Context,
    private readonly watcher: Watcher,
  ) {}

  /** Adds a run, and queues it unless it is `paused`. `folder` holds its inputs, and is renamed to the run's folder. */
  add(
    prepared: Prepared & Pick<Run, 'roles'> & { data_sha256: string; name: string | undefined },
    folder: string,
    status: 'queued' | 'paused',
  ): Run {
    this.checkOpen()
    const { db, home } = this.context
    const id = `run-${randomBytes(5).toString('hex')}`
    const files = runFiles(home, id)
    const lock = tryLock(files.lock)
    if (!lock) return this.add(prepared, folder, status)
    try {
      renameSync(folder, files.folder)
      write(db, () => {
        insertRun(db, { ...prepared, run: id, name: prepared.name ?? parse(prepared.recipe.data).name, status })
        insertTasks(db, id, prepared.tasks ?? [])
      })
    } catch (error) {
      rmSync(files.folder, { recursive: true, force: true })
      lock[Symbol.dispose]()
      throw error
    }
    logWarnings(files.log, prepared.warnings)
    if (status === 'queued') return this.schedule(id, lock)
    lock[Symbol.dispose]()
    return findRun(db, id)!
  }

  async resume(id: string, call: CallContext<Progress>): Promise<Run> {
    checkResumable(currentRun(this.context, id))
    const lock = await lockEndedRun(this.context, id)
    if (!lock) throw alreadyTrainingError(id)
    try {
      // Another host may have resumed it, and even finished it, before the lock was free.
      await rewindAndQueue(this.context, currentRun(this.context, id), call)
    } catch (error) {
      lock[Symbol.dispose]()
      throw error
    }
    return this.schedule(id, lock)
  }

  /** Asks a run to save and end, whichever host owns it. If it has already been asked, the first request applies. */
  end(id: string, ending: Ending): void {
    const { db } = this.context
    try {
      write(db, () => listQueue(db).includes(id) && !findEnding(db, id) && updateRun(db, id, { ending }))
    } finally {
      // Abort even if the write failed, so that a run can be ended on a full disk.
      this.owned.get(id)?.stop.abort()
    }
    this.watcher.check()
  }

  /** Pauses this host's runs, and waits until they are saved. */
  async close(): Promise<void> {
    this.closing.abort()
    const runs = [...this.owned.values()]
    for (const { stop } of runs) stop.abort()
    await Promise.all(runs.map(({ ended }) => ended))
  }

  private checkOpen(): void {
    if (this.closing.signal.aborted)
      throw new WhetstoneError('cancelled', 'Whetstone is closing.', 'Open it and start again.')
  }

  /** Trains a queued run when its turn comes, and releases its lock when it has ended. */
  private schedule(id: string, lock: Disposable): Run {
    const run = findRun(this.context.db, id)!
    this.watcher.check()
    const stop = new AbortController()
    if (this.closing.signal.aborted) stop.abort()
    const ended = this.runToEnd(run, stop).finally(() => {
      lock[Symbol.dispose]()
      this.owned.delete(id)
    })
    this.owned.set(id, { stop, ended })
    return run
  }

  /** Waits for the run's turn, trains it, and stores its final status. It never throws. */
  private async runToEnd(run: Run, stop: AbortController): Promise<void> {
    const { context } = this
    const id = run.run
    let isTraining = false
    let failure: Failure | null = null
    const pollTimer = setInterval(() => {
      if (stop.signal.aborted) return
      if (isTraining && isMemoryLow()) failure = lowMemoryFailure
      if (failure || this.requestedEnding(id)) stop.abort()
    }, POLL_MS)

    let status: RunStatus | undefined
    try {
      await this.waitForTurn(id, stop.signal)
      updateRun(context.db, id, { status: 'preparing' })
      this.watcher.check()
      isTraining = true
      if (await this.train(run, stop.signal)) [status, failure] = ['finished', null]
    } catch (error) {
      const thrown = toFailure(blameDatabase(context.db, error))
      if (thrown.code === 'internal') console.error(error)
      if (thrown.code !== 'cancelled') [status, failure] = ['failed', thrown]
    }
    clearInterval(pollTimer)

    try {
      this.storeEnd(id, status ?? this.requestedEnding(id) ?? 'paused', failure)
      this.watcher.check()
    } catch (error) {
      // The disk may be full. Tell subscribers anyway. The row stays active until it is marked as an orphan.
      context.emit({ name: 'run.changed', run: { ...run, status: 'failed', failure: failure ?? toFailure(error) } })
    }
  }

  /** Returns false when the run was stopped or paused. */
  private async train(run: Run, signal: AbortSignal): Promise<boolean> {
    await using session = new TrainingSession(this.context, run, this.closing.signal, (update) =>
      update === 'checkpoint' ? this.watcher.check() : this.watcher.checkSoon(),
    )
    return await runKindOf(run.recipe).train(session, signal)
  }

  private storeEnd(id: string, status: RunStatus, failure: Failure | null): void {
    const { db } = this.context
    const { checkpoint } = findRun(db, id)!
    const score = listEvaluations(db, id).find(({ step }) => step === checkpoint)
    const after = score ? Score.parse(score) : null
    // A reward model's baseline is measured with each of its scores.
    const baselines = after?.baselines && { baselines: after.baselines }
    updateRun(db, id, { status, failure, after, ...baselines, progress: null, ended_at: new Date().toISOString() })
  }

  private async waitForTurn(id: string, signal: AbortSignal): Promise<void> {
    for (;;) {
      signal.throwIfAborted()
      if (interruptOrphans(this.context)) this.watcher.check()
      if (listQueue(this.context.db)[0] === id) return
      await sleep(POLL_MS, undefined, { signal })
    }
  }

  private requestedEnding(id: string): Ending | null {
    try {
      return findEnding(this.context.db, id)
    } catch {
      // If the database stays unreadable, storing the next step fails the run and reports the reason.
      return null
    }
  }
}
