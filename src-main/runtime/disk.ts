import { access, constants, stat } from 'node:fs/promises'
import { basename, resolve } from 'node:path'
import { statfsSync } from 'node:fs'
import { WhetstoneError } from '../contract/errors'

const MOVE_HOME = 'Free some space, or set WHETSTONE_HOME to a folder on a larger disk.'

export function freeBytes(folder: string): number {
  const { bavail, bsize, blocks } = statfsSync(folder)
  // Some network file systems report no size at all.
  return blocks === 0 ? Infinity : bavail * bsize
}

/** Refuses work that would fill the disk of `folder`. `work` names it, as the subject of a sentence. */
export function checkFreeSpace(folder: string, bytes: number, work: string, hint = MOVE_HOME): void {
  const room = freeBytes(folder)
  if (bytes <= room) return
  const [wanted, free] = [bytes, room].map((size) =>
    size < 1e9 ? `${(size / 1e6).toFixed(1)} MB` : `${(size / 1e9).toFixed(2)} GB`,
  )
  throw new WhetstoneError('disk_full', `${work} needs ${wanted}, and the disk has ${free} free.`, hint)
}

/** Refuses a path that cannot be read, so that a slip in it is found before a long download. */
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
