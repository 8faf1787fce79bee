/** Finds files in the home that are safe to delete, even while other hosts are using the home. */
import { existsSync } from 'node:fs'
import { rm } from 'node:fs/promises'
import { basename, join, sep } from 'node:path'
import type { Reclaimable } from '../../contract/preferences'
import { referenceTo } from '../../contract/roles'
import type { Context } from '../../runtime/context'
import { diskUsage, entriesOf } from '../../runtime/disk'
import { runFiles } from '../../runtime/run-files'
import { SCRATCH_NAME, scratchLock } from '../../runtime/scratch'
import { deleteCheckpoint, writeDurably } from '../../store/checkpoints'
import { deleteDataset, listDatasets } from '../../store/datasets'
import { tryLock } from '../../store/lock'
import { findRun, listQueue, listRuns, updateRun } from '../../store/runs'
import { HAS_ORIGINAL } from '../datasets/copies'
import { isShownByDraft, namesFolder } from '../forecasts/uploaded-grids'
import { sourcePathsOfKey } from '../models/job'
import { JOURNAL_NAME } from '../predictions/journal'
import { unrecordedRuns } from '../runs/unrecorded'

export interface ReclaimableItem {
  path: string
  /** The lock file that a host holds while it uses `path`. */
  lock?: string
  /**
   * Runs under the lock, before the files are deleted, and deletes their database rows. Returns false if the item has
   * come into use since it was found.
   */
  release?: () => boolean
}

/** An item without a lock is kept for this long after its last change, since another host may still be using it. */
const IDLE_MS = 24 * 3600_000

const isIdle = async (path: string) => Date.now() - (await diskUsage(path)).changed > IDLE_MS

/**
 * Finds abandoned downloads and predictions, temporary files and run folders. The home may also hold the user's own files, so only
 * names that Whetstone generates are matched.
 */
async function leftovers(context: Context): Promise<ReclaimableItem[]> {
  const { db, home } = context
  const ofSource = (path: string) => ({
    path,
    lock: sourcePathsOfKey(home, /[\da-f]{16}/.exec(basename(path))![0]).lock,
  })
  const sources = [
    ...(await entriesOf(home.downloads, /^[\da-f]{16}$/)),
    ...(await entriesOf(home.models, /^\.[\da-f]{16}\.partial$/)),
  ]
  const items: ReclaimableItem[] = sources.map(ofSource)
  for (const path of await entriesOf(home.scratch, SCRATCH_NAME))
    if (await isIdle(path)) items.push({ path, lock: scratchLock(home, path) })
  for (const path of await entriesOf(home.scratch, JOURNAL_NAME)) items.push({ path, lock: scratchLock(home, path) })
  const unlocked = [
    ...(await entriesOf(home.uploads, /^upload-(\w{6}|[\da-f]{24})$/)),
    ...(await entriesOf(home.exports, /^\.[\da-f-]{36}\.partial$/)),
  ]
  for (const path of unlocked) if (await isIdle(path)) items.push({ path })
  const unrecorded = unrecordedRuns(context)
  for (const path of await entriesOf(home.runs, /^run-[\da-f]{10}$/)) {
    const id = basename(path)
    if (findRun(db, id) || unrecorded.includes(id)) continue
    items.push({ path, lock: runFiles(home, id).lock, release: () => !findRun(db, id) })
  }
  return items
}

/** Finds the checkpoints of finished runs, except each run's result and those that another run starts from or uses. */
function checkpoints({ db, home }: Context): ReclaimableItem[] {
  const named = listRuns(db).flatMap(({ recipe, roles }) => [recipe.from, ...roles.map(referenceTo)])
  return listRuns(db).flatMap(({ run, status, checkpoints, checkpoint }) => {
    const files = runFiles(home, run)
    const release = (step: number) => () => {
      writeDurably(db, () => {
        deleteCheckpoint(db, run, step)
        updateRun(db, run, {})
      })
      return true
    }
    const spare =
      status === 'finished'
        ? checkpoints.filter((step) => step !== checkpoint && !named.includes(`${run}@${step}`))
        : []
    return spare.map((step) => ({ path: files.checkpoint(step), lock: files.lock, release: release(step) }))
  })
}

/**
 * Finds dataset folders that no run uses and that can be obtained again. Recipes are searched for the folder's name,
 * which contains a hash, so a use is found even after the home has moved.
 */
async function datasets(context: Context): Promise<ReclaimableItem[]> {
  const { db, home } = context
  // A database that has lost all its runs cannot say which of them are used.
  if (listRuns(db).length === 0 && unrecordedRuns(context).length > 0) return []
  const isUnused = (path: string) => !listRuns(db).some(({ recipe }) => namesFolder(recipe, path))
  const release = (path: string) => () => {
    if (!isUnused(path)) return false
    for (const dataset of listDatasets(db)) if (dataset.path.startsWith(path + sep)) deleteDataset(db, dataset.id)
    return true
  }
  const items: ReclaimableItem[] = []
  for (const path of await entriesOf(home.datasets, /^(files|hub|grid)-[\da-f]{12}$/)) {
    const hasOriginal = !basename(path).startsWith('files') || existsSync(join(path, HAS_ORIGINAL))
    if (hasOriginal && isUnused(path) && (await isIdle(path)) && !(await isShownByDraft(path)))
      items.push({ path, release: release(path) })
  }
  return items
}

/** Finds the cache of the picture encoders' results. A run reads it at every step, so none may be active. */
function features({ db, home }: Context): ReclaimableItem[] {
  const path = join(home.pictures, 'features')
  const isUnused = () => listQueue(db).length === 0
  return existsSync(path) && isUnused() ? [{ path, release: isUnused }] : []
}

export async function findReclaimable(context: Context, kind: Reclaimable): Promise<ReclaimableItem[]> {
  return { leftovers, checkpoints, datasets, features }[kind](context)
}

/** Deletes an item and returns the number of bytes freed. An item that is in use is left, and gives 0. */
export async function deleteItem({ path, lock, release }: ReclaimableItem): Promise<number> {
  using held = lock ? tryLock(lock) : undefined
  if (held === null || release?.() === false) return 0
  const { bytes } = await diskUsage(path)
  await rm(path, { recursive: true, force: true, maxRetries: 3 })
  return bytes
}
