/** An orphan is a run that the database says is active, but whose host has died. */
import { setTimeout as sleep } from 'node:timers/promises'
import { WhetstoneError } from '../../contract/errors'
import { isActive, type Run } from '../../contract/run'
import type { Context } from '../../runtime/context'
import { runFiles } from '../../runtime/run-files'
import { write } from '../../store/database'
import { tryLock } from '../../store/lock'
import { findRun, listQueue, updateRun } from '../../store/runs'
import { describeUnrecordedRuns } from './unrecorded'

/**
 * Marks as interrupted each active run whose lock is free, and returns true if there was any. A host holds a run's lock
 * from before it adds the row until after it stores the final status, so a free lock means that the host died.
 */
export function interruptOrphans({ db, home }: Context): boolean {
  let found = false
  for (const id of listQueue(db)) {
    using lock = tryLock(runFiles(home, id).lock)
    if (!lock) continue
    write(db, () => {
      const run = findRun(db, id)
      if (!run || !isActive(run.status)) return
      const saved = run.checkpoints.at(-1)
      updateRun(db, id, {
        status: 'interrupted',
        progress: null,
        ended_at: new Date().toISOString(),
        failure: {
          code: 'interrupted',
          message: 'The program that ran this training was killed, or the computer was switched off.',
          hint: saved
            ? `Resume it, and it goes on from the checkpoint saved at step ${saved}.`
            : 'Resume it, and it starts again.',
        },
      })
      found = true
    })
  }
  return found
}

/** Reads a run after checking for orphans, so that one whose host died is never reported as running. */
export function currentRun(context: Context, id: string): Run {
  interruptOrphans(context)
  const run = findRun(context.db, id)
  if (run) return run
  const lost = describeUnrecordedRuns(context, id)
  if (lost) throw WhetstoneError.from(lost)
  throw new WhetstoneError('not_found', `There is no run "${id}".`, 'See the runs with `whetstone runs list`.')
}

/**
 * Takes a run's lock, or returns null when another host owns the run. It retries for half a second, since a host that
 * has just ended the run, or is only checking for orphans, holds the lock briefly.
 */
export async function lockEndedRun({ home }: Context, id: string): Promise<Disposable | null> {
  for (let tries = 10; ; tries--) {
    const lock = tryLock(runFiles(home, id).lock)
    if (lock || tries === 0) return lock
    await sleep(50)
  }
}
