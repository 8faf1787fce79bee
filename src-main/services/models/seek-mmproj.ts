/** Gets a model's mmproj from the place that the model came from. */
import { existsSync, statSync } from 'node:fs'
import { isAbsolute } from 'node:path'
import { WhetstoneError } from '../../contract/errors'
import { readGguf, readGgufPart } from '../../formats/gguf'
import { hubName, parseHubName } from '../../hub/source'
import { hasTower } from '../../models/ollama/import/standard-form'
import type { StoredModel } from '../../store/models'
import { discardIfLarge } from './add-hub'
import { convertMmproj, hasEncoder } from './import'
import { type Job, lockSource } from './job'
import { attachMmproj, nameMmprojHint } from './mmproj'
import { mmprojBeside } from './mmproj-beside'
import { mmprojFromHub, openRepository } from './mmproj-from-hub'

async function fromFolder(job: Job, model: StoredModel): Promise<StoredModel | undefined> {
  if (!(await hasEncoder(model.source))) return undefined
  await using workspace = await lockSource(job, model.source)
  return await convertMmproj(job, workspace, model.source, model)
}

async function fromBeside(job: Job, model: StoredModel): Promise<StoredModel | undefined> {
  const file = await mmprojBeside(model.source, await readGguf(model.path), nameMmprojHint(model))
  if (file) return attachMmproj(job, model, file, false)
  if (!existsSync(model.source) || !hasTower(await readGgufPart(model.source))) return undefined
  const message = "Ollama keeps this model's picture encoder in a form of its own, which Whetstone does not read."
  throw new WhetstoneError(
    'no_mmproj',
    message,
    'To train on pictures, add a GGUF repository of the model from the hub.',
  )
}

/** An `MmprojSearch`. It may download or convert the file. */
export async function seekMmproj(job: Job, model: StoredModel): Promise<StoredModel | undefined> {
  if (isAbsolute(model.source)) {
    const isFolder = statSync(model.source, { throwIfNoEntry: false })?.isDirectory()
    return isFolder ? fromFolder(job, model) : fromBeside(job, model)
  }
  // The source of an upload is only a file's name.
  const source = parseHubName(model.source)
  if (!source) return undefined
  await using workspace = await lockSource(job, hubName(source.repository))
  const found = await mmprojFromHub(job, workspace, openRepository(job, source), model)
  if (!source.file) await discardIfLarge(workspace.downloads)
  return found
}
