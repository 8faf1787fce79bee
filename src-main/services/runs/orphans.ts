import { isActive } from '../../contract/run'
import { write } from '../../store/database'
import { tryLock } from '../../store/lock'
import { findRun, listQueue, updateRun } from '../../store/runs'
import type { Context } from '../context'
import { runFiles } from './files'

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
      const kept = run.checkpoint === null ? '' : `The adapter saved at step ${run.checkpoint} is kept. `
      updateRun(db, id, {
        status: 'interrupted',
        progress: null,
        ended_at: new Date().toISOString(),
        failure: {
          code: 'interrupted',
          message: 'The program that ran this training was killed, or the computer was switched off.',
          hint: `${kept}Train again to finish it.`,
        },
      })
      found = true
    })
  }
  return found
}
