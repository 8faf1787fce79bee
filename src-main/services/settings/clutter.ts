/** Finds what can be deleted from a home while other hosts are at work in it. */
import { lstat, readdir, rm } from 'node:fs/promises'
import { basename, join, sep } from 'node:path'
import type { Clutter } from '../../contract/preferences'
import { deleteCheckpoint, writeDurably } from '../../store/checkpoints'
import { deleteDataset, listDatasets } from '../../store/datasets'
import { tryLock } from '../../store/lock'
import { findRun, listRuns, updateRun } from '../../store/runs'
import type { Context } from '../context'
import { placesOfKey } from '../models/job'
import { runFiles } from '../runs/files'

export interface Piece {
  path: string
  /** Whoever holds this is using it. */
  lock?: string
  /** Deletes its rows first, under the lock. False when it has come into use since it was found. */
  release?: () => boolean
}

/** What has no lock is left for this long after its last change, since another host may be at work on it. */
const IDLE_MS = 24 * 3600_000

async function entriesOf(folder: string): Promise<string[]> {
  return (await readdir(folder).catch(() => [])).map((name) => join(folder, name))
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

async function leftovers({ db, home }: Context): Promise<Piece[]> {
  const isPartial = (path: string) => /^\..*\.partial$/.test(basename(path))
  const ofSource = (path: string) => ({
    path,
    lock: placesOfKey(home, basename(path).replace(/^\.|\.partial$/g, '')).lock,
  })
  const pieces: Piece[] = [
    ...(await entriesOf(home.downloads)),
    ...(await entriesOf(home.models)).filter(isPartial),
  ].map(ofSource)
  const loose = [
    ...(await entriesOf(home.scratch)),
    ...(await entriesOf(home.uploads)),
    ...(await entriesOf(home.exports)).filter(isPartial),
  ]
  for (const path of loose) if (Date.now() - (await measure(path)).changed > IDLE_MS) pieces.push({ path })
  for (const path of await entriesOf(home.runs)) {
    const id = basename(path)
    // A folder with checkpoints and no row may be all that is left after the database was lost.
    if (!/^run-\w+$/.test(id) || findRun(db, id) || (await entriesOf(runFiles(home, id).checkpoints)).length > 0)
      continue
    pieces.push({ path, lock: runFiles(home, id).lock, release: () => !findRun(db, id) })
  }
  return pieces
}

function checkpoints({ db, home }: Context): Piece[] {
  return listRuns(db).flatMap(({ run, status, checkpoints, checkpoint }) => {
    const files = runFiles(home, run)
    const release = (step: number) => () => {
      writeDurably(db, () => {
        deleteCheckpoint(db, run, step)
        updateRun(db, run, {})
      })
      return true
    }
    const spare = status === 'finished' ? checkpoints.filter((step) => step !== checkpoint) : []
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
  const copies = (await entriesOf(home.datasets)).filter((path) => /^(files|hub|grid)-\w{12}$/.test(basename(path)))
  return copies.filter(isUnused).map((path) => ({ path, release: release(path) }))
}

export async function findClutter(context: Context, kind: Clutter): Promise<Piece[]> {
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
