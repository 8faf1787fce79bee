import { readdir, stat } from 'node:fs/promises'
import { basename, dirname, join } from 'node:path'
import { WhetstoneError } from '../../contract/errors'
import { listCachedModels } from '../../hub/local-caches'
import { checkFile } from '../../runtime/disk'
import { findModel, saveModel, type StoredModel } from '../../store/models'
import type { Job } from './job'
import { isIntact, stampOf } from './library'

/** Points a model's row at `path`, if the file there has the model's size and hash. It is then the user's own file. */
async function moveTo(job: Job, model: StoredModel, path: string): Promise<StoredModel | undefined> {
  const stats = await stat(path).catch(() => undefined)
  if (!stats?.isFile() || stats.size !== model.bytes) return undefined
  if (!(await isIntact(job, { ...model, path, file_stamp: '' }))) return undefined
  const source = model.managed ? model.source : path
  const moved = { ...model, path, source, managed: model.managed && path === model.path, file_stamp: stampOf(path)! }
  saveModel(job.db, moved)
  job.emit({ name: 'models.changed' })
  return moved
}

/** Looks for an unmanaged model whose file has moved, in its old folder and in other programs' model folders. */
export async function relocate(job: Job, model: StoredModel): Promise<StoredModel | undefined> {
  if (model.managed) return undefined
  const folder = dirname(model.path)
  const beside = (await readdir(folder).catch(() => [])).map((name) => join(folder, name))
  for (const path of [...beside, ...(await listCachedModels()).map(({ path }) => path)]) {
    const moved = path !== model.path && (await moveTo(job, model, path))
    if (moved) return moved
  }
  return undefined
}

/** Takes the user's word for where a model's file has gone, once the file proves to be the same. */
export async function locateModel(job: Job, id: string, path: string): Promise<StoredModel> {
  const model = findModel(job.db, id)
  if (!model) throw new WhetstoneError('not_found', `There is no model "${id}".`, 'Add the file as a new model.')
  const moved = await moveTo(job, model, await checkFile(path))
  if (moved) return moved
  const message = `${basename(path)} is not the file of “${model.name}”: its contents differ.`
  throw new WhetstoneError('bad_model', message, 'Choose another file, or add this one as a new model.')
}
