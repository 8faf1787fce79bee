import { readdir, stat } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { saveModel, type StoredModel } from '../../store/models'
import { listHeld } from './elsewhere'
import type { Job } from './job'
import { isIntact, stampOf } from './library'

/** Looks for a person's own file by its size and hash: where it was, and wherever other programs keep models. */
export async function relocate(job: Job, model: StoredModel): Promise<StoredModel | undefined> {
  if (model.managed) return undefined
  const folder = dirname(model.path)
  const beside = (await readdir(folder).catch(() => [])).map((name) => join(folder, name))
  for (const path of [...beside, ...(await listHeld()).map(({ path }) => path)]) {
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
