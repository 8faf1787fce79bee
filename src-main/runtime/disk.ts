import { statfsSync } from 'node:fs'
import { access, constants, lstat, readdir, stat } from 'node:fs/promises'
import { basename, join, resolve } from 'node:path'
import { WhetstoneError } from '../contract/errors'

const DISK_FULL_HINT = 'Free some space, or set WHETSTONE_HOME to a folder on a larger disk.'

export function freeBytes(folder: string): number {
  const { bavail, bsize, blocks } = statfsSync(folder)
  // Some network file systems report no size at all.
  return blocks === 0 ? Infinity : bavail * bsize
}

/**
 * Throws unless the disk that holds `folder` has `bytes` free. `work` is the subject of the error's sentence, such as
 * "The download".
 */
export function checkFreeSpace(folder: string, bytes: number, work: string, hint = DISK_FULL_HINT): void {
  const available = freeBytes(folder)
  if (bytes <= available) return
  const [wanted, free] = [bytes, available].map((size) =>
    size < 1e9 ? `${(size / 1e6).toFixed(1)} MB` : `${(size / 1e9).toFixed(2)} GB`,
  )
  throw new WhetstoneError('disk_full', `${work} needs ${wanted}, and the disk has ${free} free.`, hint)
}

/**
 * Returns the absolute path of a readable, non-empty file, or throws. Checking early reports a mistyped path before a
 * long download.
 */
export async function checkFile(path: string): Promise<string> {
  const file = resolve(path)
  const stats = await stat(file)
  if (!stats.isFile()) throw new WhetstoneError('unreadable_file', `${file} is not a file.`, 'Name a file instead.')
  if (stats.size === 0) {
    throw new WhetstoneError(
      'empty_file',
      `${basename(file)} is empty.`,
      'Choose another file, or save this one again.',
    )
  }
  await access(file, constants.R_OK)
  return file
}

/** The total size of a file or folder, and the latest modification time in it (ms). Symlinks are not followed. */
export async function diskUsage(path: string): Promise<{ bytes: number; changed: number }> {
  const stats = await lstat(path).catch(() => undefined)
  const total = { bytes: stats?.isFile() ? stats.size : 0, changed: stats?.mtimeMs ?? 0 }
  for (const entry of stats?.isDirectory() ? await entriesOf(path) : []) {
    const { bytes, changed } = await diskUsage(entry)
    total.bytes += bytes
    total.changed = Math.max(total.changed, changed)
  }
  return total
}

/** The paths of a folder's entries whose names match `named`. A missing or unreadable folder counts as empty. */
export async function entriesOf(folder: string, named = /./): Promise<string[]> {
  return (await readdir(folder).catch(() => [])).filter((name) => named.test(name)).map((name) => join(folder, name))
}
