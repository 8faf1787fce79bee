import type { AppEvent } from '../contract/channels'
import type { Context } from '../runtime/context'
import { read } from '../store/database'
import { type Cursor, fromTheStart, listMeasurements, listRevisions, type Revision } from '../store/measurements'
import { listModels } from '../store/models'
import { findRun } from '../store/runs'
import { interruptOrphans } from './runs/orphans'

const POLL_MS = 500
/** A small model takes hundreds of steps a second, and a page that had to draw each would fall ever further behind. */
const GATHER_MS = 100

/** What was seen past the step that a run has since resumed from is measured anew. */
function stillTrue(seen: Revision, resumes: number[]): Cursor {
  const upTo = (table: keyof Cursor) => Math.min(seen[table], ...resumes.slice(seen.resumes.length))
  return { metrics: upTo('metrics'), evaluations: upTo('evaluations'), samples: upTo('samples') }
}

/** Turns changes to rows into events, so that a run looks the same to every host, whichever one trains it. */
export class Watcher {
  private runs: Map<string, Revision> | undefined
  private models = ''
  private timer: NodeJS.Timeout | undefined
  private gathering: NodeJS.Timeout | undefined

  constructor(private readonly context: Context) {}

  /** Events tell of what changes from now on. */
  start(): void {
    if (this.runs) return
    this.runs = listRevisions(this.context.db)
    this.models = this.describeModels()
    this.timer = setInterval(() => this.poll(), POLL_MS).unref()
  }

  close(): void {
    clearInterval(this.timer)
    clearTimeout(this.gathering)
  }

  /** As `check`, for changes that come in quick succession: those of a moment make one event. */
  checkSoon(): void {
    this.gathering ??= setTimeout(() => {
      this.gathering = undefined
      this.poll()
    }, GATHER_MS)
  }

  /** Emits the runs' events at once. This host calls it after a change of its own. */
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
        const measured = listMeasurements(db, run, before ? stillTrue(before, resumes) : fromTheStart)
        // Measurements come first, so that whoever sees a run end has seen all of its steps.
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
