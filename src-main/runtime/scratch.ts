/** Creates temporary folders, and deletes those that a killed host left behind. */
import { randomBytes } from 'node:crypto'
import { existsSync } from 'node:fs'
import { mkdir, readFile, rm, stat, writeFile } from 'node:fs/promises'
import { basename, dirname, join } from 'node:path'
import { PARTIAL_NAME, partialIn, sync } from '../formats/atomic'
import { tryLock } from '../store/lock'
import { entriesOf } from './disk'
import type { Home } from './home'

export const SCRATCH_NAME = /^(work-\w{6}|adapter-\w{24}\.gguf)$/
const ABANDONED_AFTER_MS = 2 * 24 * 3600_000

type TemporaryFolder = { path: string } & AsyncDisposable

/**
 * The lock that marks a scratch folder as in use. Age alone cannot show that a folder is abandoned, since an RL run may
 * use one for days without changing it.
 */
export const scratchLock = (home: Home, path: string) => join(home.locks, `${basename(path)}.lock`)

/** The file in a scratch folder that holds the path of its staging folder. */
const stagingNote = (scratch: string) => join(scratch, 'staging.txt')

const remove = (path: string) => rm(path, { recursive: true, force: true, maxRetries: 3 })

/** A new, empty folder in the home that is deleted when it is disposed of. */
export async function scratchFolder(home: Home): Promise<TemporaryFolder> {
  const path = join(home.scratch, `work-${randomBytes(3).toString('hex')}`)
  const lock = scratchLock(home, path)
  // The lock is taken first, so that no other host ever sees the folder unlocked.
  const held = existsSync(path) || existsSync(lock) ? null : tryLock(lock)
  if (!held) return scratchFolder(home)
  const release = () => (held[Symbol.dispose](), remove(lock))
  await mkdir(path, { mode: 0o700 }).catch(async (error: unknown) => {
    await release()
    throw error
  })
  return { path, [Symbol.asyncDispose]: () => remove(path).finally(release) }
}

/**
 * A new, hidden folder in `parent`, in which an output is made before it is renamed into place. The home records it
 * first, so that the next host to open deletes it if this one is killed.
 */
export async function stagingFolder(home: Home, parent: string): Promise<TemporaryFolder> {
  const path = partialIn(parent)
  const scratch = await scratchFolder(home)
  try {
    await writeFile(stagingNote(scratch.path), path)
    await sync(stagingNote(scratch.path))
    await mkdir(parent, { recursive: true })
    // The user has never heard of the hidden folder, so an error names the one that they chose.
    await mkdir(path).catch((error: Error) => Promise.reject(Object.assign(error, { path: parent })))
  } catch (error) {
    await scratch[Symbol.asyncDispose]()
    throw error
  }
  return { path, [Symbol.asyncDispose]: () => remove(path).then(() => scratch[Symbol.asyncDispose]()) }
}

/**
 * Deletes each scratch folder whose host has died, with its staging folder. An entry that never had a lock is deleted
 * once it has not changed for two days.
 */
export async function sweepScratch(home: Home): Promise<void> {
  async function sweep(path: string): Promise<void> {
    const lock = scratchLock(home, path)
    if (!existsSync(lock) && Date.now() - (await stat(path)).mtimeMs < ABANDONED_AFTER_MS) return
    const held = tryLock(lock)
    if (!held) return
    held[Symbol.dispose]()
    const staging = await readFile(stagingNote(path), 'utf8').catch(() => '')
    if (PARTIAL_NAME.test(basename(staging))) {
      // Its disk may be unplugged, so the record is kept for another try.
      if (!existsSync(dirname(staging))) return
      await remove(staging)
    }
    await remove(path)
    await remove(lock)
  }
  await Promise.allSettled((await entriesOf(home.scratch, SCRATCH_NAME)).map(sweep))
}
