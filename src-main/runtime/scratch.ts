/** Folders for work in progress, and the sweeping of those that a killed host left. */
import { mkdtemp, readdir, rm, stat } from 'node:fs/promises'
import { basename, join } from 'node:path'
import { tryLock } from '../store/lock'
import type { Home } from './home'

export const SCRATCH_NAME = /^(work-\w{6}|adapter-\w{24}\.gguf)$/
const ABANDONED_AFTER_MS = 2 * 24 * 3600_000

/** An agent's run may use its folder for days without changing it, so age alone cannot tell that one is abandoned. */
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
