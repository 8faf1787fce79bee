import { randomUUID } from 'node:crypto'
import { mkdir, open, rename, rm } from 'node:fs/promises'
import { dirname, join } from 'node:path'

async function sync(path: string, flags: string): Promise<void> {
  const handle = await open(path, flags)
  try {
    await handle.sync()
  } finally {
    await handle.close()
  }
}

/**
 * Makes the file at `path` appear whole or not at all, across a crash or a loss of power. `write` fills a temporary
 * file beside it, and may throw to leave `path` as it was.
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
    await sync(temporary, 'r+')
    await rename(temporary, path)
    // Windows cannot open a folder to sync it.
    if (process.platform !== 'win32') await sync(folder, 'r')
    return result
  } finally {
    await rm(temporary, { force: true })
  }
}
