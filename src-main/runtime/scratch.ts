/** Creates temporary folders in the home, and deletes those that a killed host left behind. */
import { mkdtemp, readdir, rm, stat } from 'node:fs/promises'
import { basename, join } from 'node:path'
import { tryLock } from '../store/lock'
import type { Home } from './home'

export const SCRATCH_NAME = /^(work-\w{6}|adapter-\w{24}\.gguf)$/
const ABANDONED_AFTER_MS = 2 * 24 * 3600_000

/**
 * The lock that marks a scratch folder as in use. Age alone cannot show that a folder is abandoned, since an RL run may
 * use one for days without changing it.
 */
export const scratchLock = (home: Home, path: string) => join(home.locks, `${basename(path)}.lock`)

/** A new, empty folder that is deleted when it is disposed of. */
export async function scratchFolder(home: Home): Promise<{ path: string } & AsyncDisposable> {
  const path = await mkdtemp(join(home.scratch, 'work-'))
  const held = tryLock(scratchLock(home, path))
  return { path, [Symbol.asyncDispose]: () => (held?.[Symbol.dispose](), remove(home, path)) }
}

async function remove(home: Home, path: string): Promise<void> {
  for (const each of [path, scratchLock(home, path)]) await rm(each, { recursive: true, force: true, maxRetries: 3 })
}

/** Deletes the scratch entries that are unlocked and have not changed for two days. */
export async function sweepScratch(home: Home): Promise<void> {
  async function sweep(path: string): Promise<void> {
    if (Date.now() - (await stat(path)).mtimeMs < ABANDONED_AFTER_MS) return
    const held = tryLock(scratchLock(home, path))
    held?.[Symbol.dispose]()
    if (held) await remove(home, path)
  }
  const names = await readdir(home.scratch).catch(() => [])
  await Promise.allSettled(
    names.filter((name) => SCRATCH_NAME.test(name)).map((name) => sweep(join(home.scratch, name))),
  )
}
