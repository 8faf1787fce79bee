/** Finds what can be deleted from a home while other hosts are at work in it. */
import { existsSync } from 'node:fs'
import { lstat, readdir, rm } from 'node:fs/promises'
import { basename, join, sep } from 'node:path'
import type { Reclaimable } from '../../contract/preferences'
import type { Context } from '../../runtime/context'
import { runFiles } from '../../runtime/run-files'
import { SCRATCH_NAME, scratchLock } from '../../runtime/scratch'
import { deleteCheckpoint, writeDurably } from '../../store/checkpoints'
import { deleteDataset, listDatasets } from '../../store/datasets'
import { tryLock } from '../../store/lock'
import { findRun, listRuns, updateRun } from '../../store/runs'
import { HAS_ORIGINAL } from '../datasets/copies'
import { placesOfKey } from '../models/job'

export interface Piece {
  path: string
  /** Whoever holds this is using it. */
  lock?: string
  /** Deletes its rows first, under the lock. False when it has come into use since it was found. */
  release?: () => boolean
}

/** What has no lock is left for this long after its last change, since another host may be at work on it. */
const IDLE_MS = 24 * 3600_000

const isIdle = async (path: string) => Date.now() - (await measure(path)).changed > IDLE_MS

async function entriesOf(folder: string, named = /./): Promise<string[]> {
  return (await readdir(folder).catch(() => [])).filter((name) => named.test(name)).map((name) => join(folder, name))
}

/** Its bytes and its latest change. Links are not followed. */
export async function measure(path: string): Promise<{ bytes: number; changed: number }> {
  const stats = await lstat(path).catch(() => undefined)
  const total = { bytes: stats?.isFile() ? stats.size : 0, changed: stats?.mtimeMs ?? 0 }
  for (const entry of stats?.isDirectory() ? await entriesOf(path) : []) {
    const { bytes, changed } = await measure(entry)
    total.bytes += bytes
    total.changed = Math.max(total.changed, changed)
  }
  return total
}

/** The home may be a folder that also holds a person's own files, so only names that Whetstone gives are taken. */
async function leftovers({ db, home }: Context): Promise<Piece[]> {
  const ofSource = (path: string) => ({ path, lock: placesOfKey(home, /[\da-f]{16}/.exec(basename(path))![0]).lock })
  const sources = [
    ...(await entriesOf(home.downloads, /^[\da-f]{16}$/)),
    ...(await entriesOf(home.models, /^\.[\da-f]{16}\.partial$/)),
  ]
  const pieces: Piece[] = sources.map(ofSource)
  for (const path of await entriesOf(home.scratch, SCRATCH_NAME))
    if (await isIdle(path)) pieces.push({ path, lock: scratchLock(home, path) })
  const loose = [
    ...(await entriesOf(home.uploads, /^upload-\w{6}$/)),
    ...(await entriesOf(home.exports, /^\.[\da-f-]{36}\.partial$/)),
  ]
  for (const path of loose) if (await isIdle(path)) pieces.push({ path })
  for (const path of await entriesOf(home.runs, /^run-[\da-f]{10}$/)) {
    const id = basename(path)
    // A folder with checkpoints and no row may be all that is left after the database was lost.
    const { checkpoints, removed, lock } = runFiles(home, id)
    if (findRun(db, id) || (!existsSync(removed) && (await entriesOf(checkpoints)).length > 0)) continue
    pieces.push({ path, lock, release: () => !findRun(db, id) })
  }
  return pieces
}

function checkpoints({ db, home }: Context): Piece[] {
  const named = listRuns(db).map(({ recipe }) => recipe.from)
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

/** A folder's name holds a hash, so a recipe that names it is found even after the home has moved. */
async function datasets({ db, home }: Context): Promise<Piece[]> {
  const isUnused = (path: string) => !listRuns(db).some(({ recipe }) => JSON.stringify(recipe).includes(basename(path)))
  const release = (path: string) => () => {
    if (!isUnused(path)) return false
    for (const dataset of listDatasets(db)) if (dataset.path.startsWith(path + sep)) deleteDataset(db, dataset.id)
    return true
  }
  const pieces: Piece[] = []
  for (const path of await entriesOf(home.datasets, /^(files|hub|grid)-[\da-f]{12}$/)) {
    const hasOriginal = !basename(path).startsWith('files') || existsSync(join(path, HAS_ORIGINAL))
    if (hasOriginal && isUnused(path) && (await isIdle(path))) pieces.push({ path, release: release(path) })
  }
  return pieces
}

export async function findReclaimable(context: Context, kind: Reclaimable): Promise<Piece[]> {
  return { leftovers, checkpoints, datasets }[kind](context)
}

/** Gives the bytes that were freed, which are none when it is in use. */
export async function deletePiece({ path, lock, release }: Piece): Promise<number> {
  using held = lock ? tryLock(lock) : undefined
  if (held === null || release?.() === false) return 0
  const { bytes } = await measure(path)
  await rm(path, { recursive: true, force: true, maxRetries: 3 })
  return bytes
}
