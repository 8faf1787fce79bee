import { randomUUID } from 'node:crypto'
import { mkdir, open, rename, rm, stat } from 'node:fs/promises'
import { dirname, join } from 'node:path'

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

/**
 * Makes `path` appear whole or not at all, across a crash or a loss of power. `write` makes a temporary file beside it,
 * or a folder of synced files, and may throw to leave `path` as it was.
 */
export async function writeAtomically<Result>(
  path: string,
  write: (temporary: string) => Promise<Result>,
): Promise<Result> {
  const folder = dirname(path)
  const temporary = join(folder, `.${randomUUID()}.partial`)
  await mkdir(folder, { recursive: true })
  try {
    const result = await write(temporary)
    await sync(temporary)
    await rename(temporary, path)
    await sync(folder)
    return result
  } finally {
    await rm(temporary, { recursive: true, force: true })
  }
}
