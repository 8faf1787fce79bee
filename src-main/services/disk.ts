import { statfs } from 'node:fs/promises'
import { WhetstoneError } from '../contract/errors'

const MOVE_HOME = 'Free some space, or set WHETSTONE_HOME to a folder on a larger disk.'

/** Refuses work that would fill the disk of `folder`. `work` names it, as the subject of a sentence. */
export async function checkFreeSpace(folder: string, bytes: number, work: string, hint = MOVE_HOME): Promise<void> {
  const { bavail, bsize, blocks } = await statfs(folder)
  // Some network file systems report no size at all.
  if (blocks === 0 || bytes <= bavail * bsize) return
  const [wanted, free] = [bytes, bavail * bsize].map((size) =>
    size < 1e9 ? `${(size / 1e6).toFixed(1)} MB` : `${(size / 1e9).toFixed(2)} GB`,
  )
  throw new WhetstoneError('disk_full', `${work} needs ${wanted}, and the disk has ${free} free.`, hint)
}
