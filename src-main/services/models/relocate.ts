import { readdir, stat } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { listCachedModels } from '../../hub/local-caches'
import { saveModel, type StoredModel } from '../../store/models'
import type { Job } from './job'
import { isIntact, stampOf } from './library'

/**
 * Looks for an unmanaged model whose file has moved, by size and hash, in its old folder and in other programs' model
 * folders. Updates its row if the file is found.
 */
export async function relocate(job: Job, model: StoredModel): Promise<StoredModel | undefined> {
  if (model.managed) return undefined
  const folder = dirname(model.path)
  const beside = (await readdir(folder).catch(() => [])).map((name) => join(folder, name))
  for (const path of [...beside, ...(await listCachedModels()).map(({ path }) => path)]) {
    const stats = await stat(path).catch(() => undefined)
    if (path === model.path || !stats?.isFile() || stats.size !== model.bytes) continue
    if (!(await isIntact(job, { ...model, path, file_stamp: '' }))) continue
    const moved = { ...model, path, source: path, file_stamp: stampOf(path)! }
    saveModel(job.db, moved)
    job.emit({ name: 'models.changed' })
    return moved
  }
  return undefined
}
