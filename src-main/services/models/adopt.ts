import { copyFile, rename } from 'node:fs/promises'
import { basename, join } from 'node:path'
import type { Model } from '../../contract/model'
import { readGguf } from '../../formats/gguf'
import { nameOfGguf } from '../../models/convert/parts'
import { checkFit } from '../../models/vision/fit'
import { publicModel } from '../../store/models'
import { checkImportable, importGguf } from './import'
import { type Job, lockSource } from './job'
import { attachMmproj } from './mmproj'

/** Adds a temporary GGUF file, such as an upload, by moving it into the models folder. Its mmproj is copied there. */
export async function adoptModel(job: Job, file: string, mmproj?: string): Promise<Model> {
  // Check it under its own name, which any error then quotes.
  const gguf = await readGguf(file)
  checkImportable(gguf)
  if (mmproj !== undefined) checkFit(await readGguf(mmproj), gguf)
  const name = basename(file)
  await using workspace = await lockSource(job, name)
  const staged = join(workspace.staging, name)
  // The models folder may be a link to another disk, to which a file cannot be renamed.
  await rename(file, staged).catch(() => copyFile(file, staged))
  const model = await importGguf(job, workspace, staged, { name: nameOfGguf(name), source: name, source_stamp: '' })
  if (mmproj === undefined) return publicModel(model)
  const copy = join(workspace.staging, `mmproj-${name}`)
  await copyFile(mmproj, copy)
  return publicModel(await attachMmproj(job, model, copy, true))
}
