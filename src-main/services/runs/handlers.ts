import { existsSync } from 'node:fs'
import { rm, writeFile } from 'node:fs/promises'
import type { Calls } from '../../contract/channels'
import { WhetstoneError } from '../../contract/errors'
import type { Handlers } from '../../contract/protocol'
import { isActive } from '../../contract/run'
import { sync } from '../../formats/atomic'
import type { Context } from '../../runtime/context'
import { hashInputs, listInputs, runFiles } from '../../runtime/run-files'
import { scratchFolder } from '../../runtime/scratch'
import { read } from '../../store/database'
import { listMeasurements, START_CURSOR } from '../../store/measurements'
import { deleteRun, type Ending, findRun, listRuns, updateRun } from '../../store/runs'
import { checkNoDependants } from '../dependants'
import { releaseGrids } from '../forecasts/uploaded-grids'
import type { Watcher } from '../watcher'
import { detectRunKind } from './kinds/registry'
import { missingFiles } from './missing-files'
import { currentRun, interruptOrphans, lockEndedRun } from './orphans'
import type { RunQueue } from './queue'
import { pinRoles } from './roles'
import { lineageOf, withStepPinned } from './stages'
import { describeUnrecordedRuns } from './unrecorded'

type RunHandlers = Pick<Handlers<Calls>, Extract<keyof Calls, `runs.${string}`>>

/** How many of the latest steps are exempt from downsampling, because the time remaining is estimated from them. */
const LATEST_STEPS = 20

export function runHandlers(context: Context, queue: RunQueue, watcher: Watcher): RunHandlers {
  const { db, home } = context

  const addRun =
    (status: 'queued' | 'paused'): RunHandlers['runs.start'] =>
    async ({ recipe, name }, call) => {
      await using folder = await scratchFolder(home)
      const kind = await detectRunKind(context, recipe)
      const prepared = await kind.prepare(context, recipe, folder.path, call)
      for (const path of [...listInputs(folder.path), folder.path]) await sync(path)
      const data_sha256 = await hashInputs(folder.path)
      const roles = await pinRoles(context, prepared.recipe, call)
      call.signal.throwIfAborted()
      return queue.add(
        { ...prepared, recipe: withStepPinned(context, prepared.recipe), roles, data_sha256, name },
        folder.path,
        status,
      )
    }

  const endRun =
    (how: Ending): RunHandlers['runs.stop'] =>
    ({ run: id }) => {
      queue.end(currentRun(context, id).run, how)
      return currentRun(context, id)
    }

  return {
    'runs.list'() {
      interruptOrphans(context)
      return { runs: listRuns(db), warning: describeUnrecordedRuns(context) }
    },

    'runs.show'({ run: id, points }) {
      const known = currentRun(context, id)
      return read(db, () => {
        const run = findRun(db, id) ?? known
        const thinning = points
          ? { every: Math.max(1, Math.floor(run.steps / points)), upTo: run.steps - LATEST_STEPS }
          : undefined
        return { ...run, ...listMeasurements(db, id, START_CURSOR, thinning), lineage: lineageOf(db, run) }
      })
    },

    'runs.estimate': async ({ recipe }, call) => (await detectRunKind(context, recipe)).estimate(context, recipe, call),

    'runs.start': addRun('queued'),
    'runs.create': addRun('paused'),
    'runs.resume': ({ run }, call) => queue.resume(run, call),
    'runs.stop': endRun('stopped'),
    'runs.pause': endRun('paused'),

    'runs.missingFiles': ({ run }) => ({ files: missingFiles(currentRun(context, run).recipe) }),

    'runs.rename'({ run: id, name }) {
      updateRun(db, currentRun(context, id).run, { name })
      watcher.check()
      return currentRun(context, id)
    },

    async 'runs.remove'({ run: id }) {
      const { status, recipe } = currentRun(context, id)
      checkNoDependants(db, 'run', id)
      const held = isActive(status) ? null : await lockEndedRun(context, id)
      if (!held) throw new WhetstoneError('in_use', `The run ${id} has not ended.`, 'Stop it first, then remove it.')
      const { folder, lock, removed } = runFiles(home, id)
      // Delete the row first: files without a row waste space, but a row without files would be a broken run.
      try {
        // This marker lets clean-up finish the job. It is optional, so that a run can be removed from a full disk.
        await writeFile(removed, '').catch(() => {})
        deleteRun(db, id)
      } finally {
        held[Symbol.dispose]()
      }
      watcher.check()
      try {
        for (const path of [folder, lock, removed]) await rm(path, { recursive: true, force: true, maxRetries: 3 })
      } catch (error) {
        // Windows cannot delete a file that chat has loaded. The marker lets clean-up delete the rest later.
        const isLoaded =
          process.platform === 'win32' && /^(EBUSY|EPERM|ENOTEMPTY)$/.test((error as NodeJS.ErrnoException).code ?? '')
        if (!isLoaded || !existsSync(removed)) throw error
      }
      await releaseGrids(context, recipe)
      return {}
    },
  }
}
