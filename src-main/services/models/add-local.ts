import { existsSync, readdirSync, statSync } from 'node:fs'
import { basename, join } from 'node:path'
import { WhetstoneError } from '../../contract/errors'
import { readGguf, readGgufPart } from '../../formats/gguf'
import { sha256OfJson } from '../../formats/sha256'
import { isModelFile } from '../../hub/choose-gguf'
import { listCachedModels } from '../../hub/local-caches'
import { INDEX_FILE, noWeights } from '../../models/convert/checkpoint'
import { quantOf } from '../../models/convert/file-types'
import { DESCRIPTION_FILES } from '../../models/convert/folder'
import { nameOfGguf, partsOf } from '../../models/convert/parts'
import { isStandard } from '../../models/ollama/import/standard-form'
import { listModels, type StoredModel } from '../../store/models'
import { importConverted, importGguf, importParts, needsConverting } from './import'
import { type Job, lockSource } from './job'
import { defaultFirst, firstIntact, hasQuant, type Origin, register } from './library'

/**
 * Adds a GGUF file or a Hugging Face folder. With `anyQuant`, an earlier conversion of the folder is reused whatever
 * its quantization.
 */
export async function addLocal(job: Job, path: string, anyQuant: boolean): Promise<StoredModel> {
  if (!existsSync(path)) {
    // A converted model does not need its source any more.
    const kept = listModels(job.db).filter((model) => model.source === path && hasQuant(model, job.quant))
    const model = await firstIntact(job, kept)
    if (model) return model
    const hint = 'Check the path. `whetstone model list` shows the ids, and a hub repository is named as org/name.'
    throw new WhetstoneError('not_found', `${path} does not exist, and no model has the id "${basename(path)}".`, hint)
  }
  if (statSync(path).isDirectory()) return addFolder(job, path, anyQuant)
  const parts = partsOf(path)
  return parts.length > 1 ? addParts(job, parts) : addFile(job, path)
}

async function addFile(job: Job, path: string): Promise<StoredModel> {
  await using workspace = await lockSource(job, path)
  const inPlace = listModels(job.db).filter((model) => model.path === path && hasQuant(model, job.quant))
  const gguf = await readGguf(path)
  const isComplete = isStandard(gguf)
  const known = isComplete && (await firstIntact(job, inPlace))
  if (known) return known

  // Ollama and the Hugging Face cache name files by their hash, so such a file's name must come from elsewhere.
  const nameElsewhere = async () =>
    (await listCachedModels()).find((cached) => basename(cached.path) === basename(path))?.name
  const displayName =
    /^(sha256-)?[0-9a-f]{64}$/.test(basename(path)) &&
    ((await nameElsewhere()) ?? gguf.string('general.name'))?.slice(0, 100)
  const origin = { name: displayName || nameOfGguf(basename(path)), source: path, source_stamp: '' }
  const converts = needsConverting(gguf, job.quant)
  if (!converts && isComplete) return await register(job, path, origin, false)
  origin.source_stamp = stampOfFiles([path])
  const copies = convertedFrom(job, origin).filter((model) => hasQuant(model, job.quant ?? quantOf(gguf)))
  const importFile = converts ? importConverted : importGguf
  return (await firstIntact(job, copies)) ?? (await importFile(job, workspace, path, origin))
}

async function addParts(job: Job, parts: string[]): Promise<StoredModel> {
  const source = parts[0]!
  await using workspace = await lockSource(job, source)
  const origin = { name: nameOfGguf(basename(source)), source, source_stamp: stampOfFiles(parts) }
  const quant = job.quant ?? (await statedQuant(source))
  const copies = convertedFrom(job, origin).filter((model) => hasQuant(model, quant))
  return (await firstIntact(job, copies)) ?? (await importParts(job, workspace, parts, origin))
}

async function statedQuant(firstPart: string): Promise<string | undefined> {
  return existsSync(firstPart) ? quantOf(await readGgufPart(firstPart)) : undefined
}

async function addFolder(job: Job, folder: string, anyQuant: boolean): Promise<StoredModel> {
  const names = readdirSync(folder).sort()
  if (!names.includes('config.json')) {
    const gguf = names.find(isModelFile)
    if (gguf) {
      const hint = `Name the file itself, as in ${join(folder, gguf)}.`
      throw new WhetstoneError('bad_model', `${folder} holds GGUF files, not a Hugging Face model.`, hint)
    }
    if (names.includes('adapter_config.json')) throw noWeights(names)
  }
  await using workspace = await lockSource(job, folder)
  const read = names.filter(
    (name) => [...DESCRIPTION_FILES, INDEX_FILE].includes(name) || name.endsWith('.safetensors'),
  )
  // In the hub's cache the folder is named for a commit: models--org--name/snapshots/<commit>.
  const name = /models--[^/\\]+?--([^/\\]+)[/\\]snapshots[/\\][^/\\]+$/.exec(folder)?.[1] ?? basename(folder)
  const origin = { name, source: folder, source_stamp: stampOfFiles(read.map((file) => join(folder, file))) }
  const copies = convertedFrom(job, origin)
  const fitting = job.quant ? copies.filter((model) => hasQuant(model, job.quant)) : defaultFirst(copies, anyQuant)
  return (await firstIntact(job, fitting)) ?? (await importConverted(job, workspace, folder, origin))
}

function convertedFrom({ db }: Job, { source, source_stamp }: Origin): StoredModel[] {
  return listModels(db).filter((model) => model.source === source && model.source_stamp === source_stamp)
}

function stampOfFiles(paths: string[]): string {
  const described = paths.map((path) => {
    const stats = statSync(path, { throwIfNoEntry: false })
    return [basename(path), stats?.size, stats?.mtimeMs]
  })
  return sha256OfJson(described)
}
