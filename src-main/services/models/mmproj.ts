/** Records a model's mmproj file, and checks that the record still matches the disk. */
import { existsSync, renameSync, rmSync, statSync } from 'node:fs'
import { readdir } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { toFailure, WhetstoneError } from '../../contract/errors'
import type { Model } from '../../contract/model'
import type { Mmproj } from '../../contract/picture'
import { readGguf } from '../../formats/gguf'
import { projectorsInOllama } from '../../hub/local-caches'
import { checkFit } from '../../models/vision/fit'
import { describeMmproj } from '../../models/vision/mmproj'
import type { Context } from '../../runtime/context'
import type { Home } from '../../runtime/home'
import { write } from '../../store/database'
import { findModel, listModels, saveModel, type StoredMmproj, type StoredModel } from '../../store/models'
import { listRunsSeeing } from '../../store/pictures'
import type { Job } from './job'
import { checkUnchanged, stampIfIntact, stampOf } from './library'

export const addCommand = ({ id }: Pick<Model, 'id'>) => `\`whetstone model add ${id} --mmproj FILE\``
export const nameMmprojHint = (model: Pick<Model, 'id'>) => `Name the right file: ${addCommand(model)}.`

export const managedPathOf = (home: Home, sha256: string) => join(home.models, `mmproj-${sha256.slice(0, 16)}.gguf`)

/** Changes only these fields, since another host may have changed the others. */
function update(job: Job, model: StoredModel, changes: Pick<StoredModel, 'mmproj' | 'mmproj_note'>): StoredModel {
  write(job.db, () => {
    const current = findModel(job.db, model.id)
    if (current) saveModel(job.db, { ...current, ...changes })
  })
  job.emit({ name: 'models.changed' })
  return { ...model, ...changes }
}

/** Deletes an mmproj of Whetstone's own, unless a model still has it. The quantizations of one model share theirs. */
export function deleteIfUnused({ db }: Context, mmproj: StoredMmproj | undefined): void {
  if (mmproj?.managed && !listModels(db).some((model) => model.mmproj?.path === mmproj.path))
    rmSync(mmproj.path, { force: true })
}

/** Throws if a run was trained with the model's present mmproj, and that is not the one with this hash. */
function checkReplaceable({ db }: Job, id: string, sha256: string): void {
  const present = findModel(db, id)?.mmproj
  const [run] = present && present.sha256 !== sha256 ? listRunsSeeing(db, id, present.sha256) : []
  if (!run) return
  const message = `The run ${run} needs the mmproj file that ${id} has had until now, ${present!.path}.`
  throw new WhetstoneError('in_use', message, 'Keep that file, or remove the runs that were trained with it.')
}

/**
 * Checks that a file fits the model, and makes it the model's mmproj. A `managed` file is moved into the models folder,
 * and must be on the same disk.
 */
export async function attachMmproj(job: Job, model: StoredModel, file: string, managed: boolean): Promise<StoredModel> {
  const stamp = stampOf(file)
  checkFit(await readGguf(file), await readGguf(model.path))
  const total = statSync(file).size
  const onProgress = (done: number) => job.report({ label: 'Checking the picture encoder', done, total, unit: 'bytes' })
  const { mmproj: described } = await describeMmproj(file, { signal: job.signal, onProgress })
  checkUnchanged(file, stamp)
  const own = managedPathOf(job.home, described.sha256)
  const path = managed ? own : file
  return write(job.db, () => {
    checkReplaceable(job, model.id, described.sha256)
    const replaced = findModel(job.db, model.id)?.mmproj
    if (managed) renameSync(file, path)
    const mmproj = { ...described, path, managed: path === own, file_stamp: stampOf(path)! }
    const attached = update(job, model, { mmproj, mmproj_note: '' })
    deleteIfUnused(job, replaced)
    return attached
  })
}

/** Looks for an mmproj, and gives the model with it. It gives undefined for a model that has no picture encoder. */
export type MmprojSearch = () => Promise<StoredModel | undefined>

/** Text needs no mmproj, so a failure to get one is only noted with the model. */
export async function noteFailure(job: Job, model: StoredModel, search: MmprojSearch): Promise<StoredModel> {
  try {
    const isLost = findModel(job.db, model.id)?.mmproj !== undefined
    return (await search()) ?? (isLost ? model : update(job, model, { mmproj_note: '' }))
  } catch (error) {
    const { code, message, hint } = toFailure(error)
    if (job.signal.aborted || code === 'cancelled') throw error
    return update(job, model, { mmproj_note: `${message} ${hint}` })
  }
}

/** The places to which a user's own mmproj may have moved: within its folder, or along with the model. */
async function placesFor(model: StoredModel, mmproj: StoredMmproj): Promise<string[]> {
  if (mmproj.managed) return []
  const places = await projectorsInOllama(model.path)
  for (const folder of new Set([mmproj.path, model.path].map((path) => dirname(path))))
    places.push(...(await readdir(folder).catch(() => [])).map((name) => join(folder, name)))
  return places.filter((path) => path !== mmproj.path)
}

export const describeLoss = ({ path }: Mmproj) =>
  `Its mmproj file, ${path}, ${existsSync(path) ? 'has changed since it was added' : 'is missing'}.`

/** The model as it is while its mmproj has changed or gone. */
export function withLostMmproj({ mmproj, ...model }: StoredModel): StoredModel {
  const remedy = mmproj!.managed ? 'Add the model again.' : 'Put it back, or add the model again.'
  return { ...model, mmproj_note: `${describeLoss(mmproj!)} ${remedy}` }
}

/**
 * Gives the model with a note in place of an mmproj that has changed or gone. The record stays in the database, since
 * the file may come back.
 */
export async function withVerifiedMmproj(job: Job, model: StoredModel): Promise<StoredModel> {
  const { mmproj } = model
  if (!mmproj) return model
  const stamp = await stampIfIntact(job, mmproj)
  if (stamp === mmproj.file_stamp) return { ...model, mmproj_note: '' }
  if (stamp) return update(job, model, { mmproj: { ...mmproj, file_stamp: stamp }, mmproj_note: '' })
  for (const path of await placesFor(model, mmproj)) {
    const file_stamp = await stampIfIntact(job, { ...mmproj, path, file_stamp: '' })
    if (file_stamp) return update(job, model, { mmproj: { ...mmproj, path, file_stamp }, mmproj_note: '' })
  }
  return withLostMmproj(model)
}
