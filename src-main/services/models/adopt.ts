import { copyFile, rename } from 'node:fs/promises'
import { basename, join } from 'node:path'
import type { Model } from '../../contract/model'
import { readGguf } from '../../formats/gguf'
import { nameOfGguf } from '../../models/convert/parts'
import { publicModel } from '../../store/models'
import { checkImportable, importGguf } from './import'
import { type Job, lockSource } from './job'

/** Adds a temporary GGUF file, such as an upload, by moving it into the models folder. */
export async function adoptModel(job: Job, file: string): Promise<Model> {
  // Check it under its own name, which any error then quotes.
  checkImportable(await readGguf(file))
  const name = basename(file)
  await using workspace = await lockSource(job, name)
  const staged = join(workspace.staging, name)
  // The models folder may be a link to another disk, to which a file cannot be renamed.
  await rename(file, staged).catch(() => copyFile(file, staged))
  return publicModel(
    await importGguf(job, workspace, staged, { name: nameOfGguf(name), source: name, source_stamp: '' }),
  )
}
