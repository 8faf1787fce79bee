import { randomBytes } from 'node:crypto'
import { renameSync, rmSync } from 'node:fs'
import { parse } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { toFailure, WhetstoneError } from '../../contract/errors'
import type { Run } from '../../contract/run'
import { tryLock } from '../../store/lock'
import { findRun, insertRun, listQueue, type RunChanges, updateRun } from '../../store/runs'
import type { Context } from '../context'
import { resolveModel } from '../models/resolve'
import type { Watcher } from '../watcher'
import { runFiles } from './files'
import { interruptOrphans } from './orphans'
import type { Prepared } from './prepare'
import { train } from './train'

const POLL_MS = 250

/**
 * This host's part of the queue. The queue itself is the rows of the runs that have not ended, so it spans every host
 * on the home folder: each host trains a run of its own when that run is the oldest.
 */
export class RunQueue {
  private readonly owned = new Map<string, { stop: AbortController; ended: Promise<void> }>()
  private closed = false

  constructor(
    private readonly context: Context,
    private readonly watcher: Watcher,
  ) {}

  /** Queues a run. `folder` holds its token files, and becomes the run's own. */
  add(prepared: Prepared, folder: string): Run {
    if (this.closed) throw new WhetstoneError('cancelled', 'Whetstone is closing.', 'Open it and start again.')
    const { db, home } = this.context
    const id = `run-${randomBytes(5).toString('hex')}`
    const files = runFiles(home, id)
    const lock = tryLock(files.lock)
    if (!lock) return this.add(prepared, folder)
    try {
      renameSync(folder, files.folder)
      try {
        insertRun(db, { ...prepared, run: id, name: parse(prepared.recipe.data).name })
      } catch (error) {
        rmSync(files.folder, { recursive: true, force: true })
        throw error
      }
    } catch (error) {
      lock[Symbol.dispose]()
      throw error
    }

    const run = findRun(db, id)!
    this.watcher.check()
    const stop = new AbortController()
    const ended = this.see(run, prepared, stop).finally(() => {
      lock[Symbol.dispose]()
      this.owned.delete(id)
    })
    this.owned.set(id, { stop, ended })
    return run
  }

  /** Asks a run of any host to stop. */
  stop(id: string): void {
    if (!listQueue(this.context.db).includes(id)) return
    updateRun(this.context.db, id, { stop_requested: true })
    this.owned.get(id)?.stop.abort()
    this.watcher.check()
  }

  /** Stops this host's runs, and waits until their adapters are saved. */
  async close(): Promise<void> {
    this.closed = true
    const runs = [...this.owned.values()]
    for (const { stop } of runs) stop.abort()
    await Promise.all(runs.map(({ ended }) => ended))
  }

  /** Sees a run through to its end. It never throws. */
  private async see(run: Run, prepared: Prepared, stop: AbortController): Promise<void> {
    const { context } = this
    const id = run.run
    const listening = setInterval(() => this.stopRequested(id) && stop.abort(), POLL_MS)
    let ending: RunChanges
    try {
      await this.waitForTurn(id, stop.signal)
      updateRun(context.db, id, { status: 'preparing' })
      this.watcher.check()
      // The wait may have been hours, and the model's file may have changed in them.
      await resolveModel(context, prepared.model.id, { signal: stop.signal })
      ending = await train(context, id, prepared, stop.signal, () => this.watcher.check())
    } catch (error) {
      const failure = toFailure(error)
      if (failure.code === 'internal') console.error(error)
      ending = failure.code === 'cancelled' ? { status: 'stopped' } : { status: 'failed', failure }
    }
    clearInterval(listening)

    try {
      updateRun(context.db, id, { ...ending, progress: null, ended_at: new Date().toISOString() })
      this.watcher.check()
    } catch (error) {
      // The disk may be full. Whoever is waiting must still hear, and the row will be found interrupted.
      context.emit({ name: 'run.changed', run: { ...run, status: 'failed', failure: toFailure(error) } })
    }
  }

  private async waitForTurn(id: string, signal: AbortSignal): Promise<void> {
    for (;;) {
      if (interruptOrphans(this.context)) this.watcher.check()
      if (listQueue(this.context.db)[0] === id) return
      await sleep(POLL_MS, undefined, { signal })
    }
  }

  private stopRequested(id: string): boolean {
    try {
      return findRun(this.context.db, id)?.stop_requested ?? true
    } catch {
      // A database that stays unreadable fails the run at its next step, with the reason.
      return false
    }
  }
}
