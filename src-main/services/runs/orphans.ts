import { setTimeout as sleep } from 'node:timers/promises'
import { WhetstoneError } from '../../contract/errors'
import { isActive, type Run } from '../../contract/run'
import type { Context } from '../../runtime/context'
import { runFiles } from '../../runtime/run-files'
import { write } from '../../store/database'
import { tryLock } from '../../store/lock'
import { findRun, listQueue, updateRun } from '../../store/runs'

/**
 * Marks as interrupted each run that has not ended and whose lock nobody holds. A host takes the lock before it adds
 * the row and releases it after it has stored the ending, so such a run has lost its host. True when there was one.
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

/** The run as it is now: one that has lost its host is never reported as running. */
export function currentRun(context: Context, id: string): Run {
  interruptOrphans(context)
  const run = findRun(context.db, id)
  if (!run)
    throw new WhetstoneError('not_found', `There is no run "${id}".`, 'See the runs with `whetstone runs list`.')
  return run
}

/** Null when another host has the run. One that has just ended it, or is only looking for orphans, soon lets go. */
export async function lockEndedRun({ home }: Context, id: string): Promise<Disposable | null> {
  for (let tries = 10; ; tries--) {
    const lock = tryLock(runFiles(home, id).lock)
    if (lock || tries === 0) return lock
    await sleep(50)
  }
}
