/** Finds the runs that have a folder but no row, as after the database has been lost, emptied or replaced. */
import { existsSync, readdirSync } from 'node:fs'
import type { Failure } from '../../contract/errors'
import type { Context } from '../../runtime/context'
import { runFiles } from '../../runtime/run-files'
import { tryLock } from '../../store/lock'
import { listRunIds } from '../../store/runs'

const NAMED_RUNS = 3

/** The ids of those runs. A folder may be all that is left of its run, so nothing may clean it away. */
export function unrecordedRuns({ db, home }: Context): string[] {
  const recorded = new Set(listRunIds(db))
  return readdirSync(home.runs).filter((id) => {
    if (!/^run-[\da-f]{10}$/.test(id) || recorded.has(id)) return false
    const { checkpoints, log, removed, lock } = runFiles(home, id)
    // A host that is killed while it adds a run leaves a folder that never trained, which is no loss.
    if (existsSync(removed) || (recorded.size > 0 && ![checkpoints, log].some(existsSync))) return false
    // Another host may be adding this run, and holds its lock until the row is there.
    using held = tryLock(lock)
    return held !== null && !listRunIds(db).includes(id)
  })
}

/** Says that the database lacks runs whose folders exist, or returns undefined when it lacks none of `only`. */
export function describeUnrecordedRuns(context: Context, only?: string): Failure | undefined {
  const ids = unrecordedRuns(context).filter((id) => only === undefined || id === only)
  if (ids.length === 0) return undefined
  const { database, runs } = context.home
  const named = ids.slice(0, NAMED_RUNS).join(', ') + (ids.length > NAMED_RUNS ? ', …' : '')
  const lost = ids.length === 1 ? 'a run whose folder is' : `${ids.length} runs whose folders are`
  return {
    code: 'database',
    message: `The database ${database} has no record of ${lost} in ${runs} (${named}). It may have been emptied, deleted or replaced.`,
    hint: "Close Whetstone and restore the database from a backup. Or move the folders elsewhere: the trained weights are in each one's checkpoints folder.",
  }
}
