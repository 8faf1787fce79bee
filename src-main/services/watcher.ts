import type { AppEvent } from '../contract/channels'
import type { Context } from '../runtime/context'
import { read } from '../store/database'
import { type Cursor, listMeasurements, listRevisions, type Revision, START_CURSOR } from '../store/measurements'
import { listModels } from '../store/models'
import { findRun } from '../store/runs'
import { interruptOrphans } from './runs/orphans'

const POLL_MS = 500
/**
 * Changes within this window are batched into one event. A small model takes hundreds of steps a second, and a page
 * that drew each one would fall ever further behind.
 */
const BATCH_MS = 100

/**
 * Moves the cursor back to the earliest step that the run has resumed from since `seen`. A resume deletes the later
 * measurements and makes them again, so they must be sent again.
 */
function rewindCursor(seen: Revision, resumes: number[]): Cursor {
  const upTo = (table: keyof Cursor) => Math.min(seen[table], ...resumes.slice(seen.resumes.length))
  return { metrics: upTo('metrics'), evaluations: upTo('evaluations'), samples: upTo('samples') }
}

/**
 * Polls the database and emits an event for each change, so that every host sees a run in the same way, whichever host
 * trains it.
 */
export class Watcher {
  private runs: Map<string, Revision> | undefined
  private models = ''
  private timer: NodeJS.Timeout | undefined
  private batchTimer: NodeJS.Timeout | undefined

  constructor(private readonly context: Context) {}

  /** Starts polling. Only changes made after this call produce events. */
  start(): void {
    if (this.runs) return
    this.runs = listRevisions(this.context.db)
    this.models = this.describeModels()
    this.timer = setInterval(() => this.poll(), POLL_MS).unref()
  }

  close(): void {
    clearInterval(this.timer)
    clearTimeout(this.batchTimer)
  }

  /** Schedules a poll shortly, so that changes in quick succession are batched into one event. */
  checkSoon(): void {
    this.batchTimer ??= setTimeout(() => {
      this.batchTimer = undefined
      this.poll()
    }, BATCH_MS)
  }

  /** Emits the events for changed runs at once. A host calls this after changing a run itself. */
  check(): void {
    const seen = this.runs
    if (!seen) return
    const { db, emit } = this.context
    const events: AppEvent[] = []
    this.runs = read(db, () => {
      const now = listRevisions(db)
      for (const run of seen.keys()) if (!now.has(run)) events.push({ name: 'run.removed', run })
      for (const [run, { revision, resumes }] of now) {
        const before = seen.get(run)
        if (before?.revision === revision) continue
        const measured = listMeasurements(db, run, before ? rewindCursor(before, resumes) : START_CURSOR)
        // Emit measurements first, so that a listener has all of a run's steps by the time that it sees the run end.
        if (Object.values(measured).some(({ length }) => length > 0))
          events.push({ name: 'run.measured', run, ...measured })
        events.push({ name: 'run.changed', run: findRun(db, run)! })
      }
      return now
    })
    for (const event of events) emit(event)
  }

  private poll(): void {
    try {
      interruptOrphans(this.context)
      this.check()
      const models = this.describeModels()
      if (models !== this.models) this.context.emit({ name: 'models.changed' })
      this.models = models
    } catch {
      // The next poll catches up, and any call that needs the database reports what is wrong with it.
    }
  }

  private describeModels(): string {
    return JSON.stringify(listModels(this.context.db))
  }
}
