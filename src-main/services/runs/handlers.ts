import { rm } from 'node:fs/promises'
import type { Calls } from '../../contract/channels'
import { WhetstoneError } from '../../contract/errors'
import type { Handlers } from '../../contract/protocol'
import { isActive, type Run } from '../../contract/run'
import { read } from '../../store/database'
import { deleteRun, findRun, listEvaluations, listRuns, listSteps } from '../../store/runs'
import type { Context } from '../context'
import { scratchFolder } from '../home'
import { noSuchRun } from '../targets'
import type { Watcher } from '../watcher'
import { runFiles } from './files'
import { interruptOrphans } from './orphans'
import { jobFor, prepare } from './prepare'
import type { RunQueue } from './queue'

type RunHandlers = Pick<Handlers<Calls>, Extract<keyof Calls, `runs.${string}`>>

/** The run as it is now: one that has lost its host is never reported as running. */
export function currentRun(context: Context, id: string): Run {
  interruptOrphans(context)
  const run = findRun(context.db, id)
  if (!run) throw noSuchRun(id)
  return run
}

export function runHandlers(context: Context, queue: RunQueue, watcher: Watcher): RunHandlers {
  const { db, home } = context
  return {
    'runs.list'() {
      interruptOrphans(context)
      return { runs: listRuns(db) }
    },

    'runs.show'({ run: id }) {
      interruptOrphans(context)
      return read(db, () => {
        const run = findRun(db, id)
        if (!run) throw noSuchRun(id)
        return { ...run, metrics: listSteps(db, id), evaluations: listEvaluations(db, id) }
      })
    },

    async 'runs.estimate'({ recipe }, call) {
      await using folder = await scratchFolder(home)
      const prepared = await prepare(context, recipe, folder.path, call)
      await using trainer = context.supervisor.start('trainer')
      return await trainer.call('estimate', jobFor(context, prepared, folder.path), { signal: call.signal })
    },

    async 'runs.start'({ recipe }, call) {
      await using folder = await scratchFolder(home)
      const prepared = await prepare(context, recipe, folder.path, call)
      call.signal.throwIfAborted()
      return queue.add(prepared, folder.path)
    },

    'runs.stop'({ run: id }) {
      queue.stop(id)
      return currentRun(context, id)
    },

    async 'runs.remove'({ run: id }) {
      if (isActive(currentRun(context, id).status)) {
        throw new WhetstoneError('in_use', `The run ${id} has not ended.`, 'Stop it first, then remove it.')
      }
      // The row goes first: files without a row waste space, but a row without files would be a broken run.
      deleteRun(db, id)
      watcher.check()
      const { folder, lock } = runFiles(home, id)
      await Promise.all([folder, lock].map((path) => rm(path, { recursive: true, force: true, maxRetries: 3 })))
      return {}
    },
  }
}
