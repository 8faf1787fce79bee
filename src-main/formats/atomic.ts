import { randomUUID } from 'node:crypto'
import { mkdir, open, rename, rm, stat } from 'node:fs/promises'
import { dirname, join } from 'node:path'

export const PARTIAL_NAME = /^\.[\da-f-]{36}\.partial$/

/** A new, hidden name in `folder` for something that is still being written. */
export const partialIn = (folder: string) => join(folder, `.${randomUUID()}.partial`)

/** Flushes a file, or a folder's entries, to the disk with fsync. */
export async function sync(path: string): Promise<void> {
  const isFolder = (await stat(path)).isDirectory()
  // Windows cannot open a folder.
  if (isFolder && process.platform === 'win32') return
  const handle = await open(path, isFolder ? 'r' : 'r+')
  try {
    await handle.sync()
  } finally {
    await handle.close()
  }
}

/** Renames a finished file, or a folder of synced files, so that it is at `path` even after a loss of power. */
export async function moveIntoPlace(temporary: string, path: string): Promise<void> {
  await sync(temporary)
  await rename(temporary, path)
  await sync(dirname(path))
}

/**
 * Makes `path` appear whole or not at all, across a crash or a loss of power. `write` makes a temporary file beside it,
 * or a folder of synced files, and may throw to leave `path` as it was.
 */
export async function writeAtomically<Result>(
  path: string,
  write: (temporary: string) => Promise<Result>,
): Promise<Result> {
  const folder = dirname(path)
  const temporary = partialIn(folder)
  await mkdir(folder, { recursive: true })
  try {
    const result = await write(temporary)
    await moveIntoPlace(temporary, path)
    return result
  } finally {
    await rm(temporary, { recursive: true, force: true })
  }
}
