import { existsSync } from 'node:fs'
import { rm, writeFile } from 'node:fs/promises'
import { join, posix } from 'node:path'
import { WhetstoneError } from '../../contract/errors'
import { readGgufFrom } from '../../formats/gguf'
import { chooseGguf, hasTag } from '../../hub/choose-gguf'
import type { HubClient, HubFile } from '../../hub/client'
import { download, keepOnly, localName } from '../../hub/download'
import { hubName, type HubSource, parseHubName } from '../../hub/source'
import { INDEX_FILE, noWeights, SINGLE_FILE, weightFiles } from '../../models/convert/checkpoint'
import { DESCRIPTION_FILES } from '../../models/convert/folder'
import { joinHeaders, nameOfGguf, partsOf } from '../../models/convert/parts'
import { planConversion } from '../../models/convert/plan-conversion'
import { diskUsage } from '../../runtime/disk'
import { listModels, type StoredModel } from '../../store/models'
import { parametersInName } from './catalogue'
import { callConverter, importConverted, importGguf, importParts, needsConverting, stage } from './import'
import { type Job, lockSource, type Workspace } from './job'
import { defaultFirst, firstIntact, hasQuant } from './library'
import { noteFailure } from './mmproj'
import { type Listing, mmprojFromHub, openRepository } from './mmproj-from-hub'
import { withNearest } from './refusal'

/** Safetensors up to this size are kept after converting, so that another quantization needs no download. */
const MAX_KEPT_BYTES = 4e9
/**
 * A marker file: the folder holds all the model's files, verified. The number is the version of the folder's layout.
 */
const COMPLETE = '.complete-1'
/** The `source_stamp` of a hub GGUF that was converted after its download. */
const QUANTIZED_HERE = 'converted'

/** Adds a model from the hub. A model that has already been added is returned without any network request. */
export async function addFromHub(job: Job, source: HubSource, anyQuant: boolean): Promise<StoredModel> {
  const findAdded = () => firstIntact(job, addedFrom(job, source, anyQuant))
  // Check before taking the lock too, so that an added model does not wait for another quantization's download.
  const ready = await findAdded()
  if (ready) return ready
  await using workspace = await lockSource(job, hubName(source.repository))
  const added = await findAdded()
  if (added) return added

  const listing = openRepository(job, source)
  const model = await fetchModel(job, workspace, listing, source, anyQuant)
  const search = () => mmprojFromHub(job, workspace, listing, model)
  const complete = (model.mmproj ?? job.hasOwnMmproj) ? model : await noteFailure(job, model, search)
  if (!parseHubName(model.source)!.file) await discardIfLarge(workspace.downloads)
  return complete
}

async function fetchModel(job: Job, workspace: Workspace, listing: Listing, source: HubSource, anyQuant: boolean) {
  const wantsGguf = Boolean(source.file ?? source.tag)
  if (!wantsGguf && existsSync(join(workspace.downloads, COMPLETE)))
    return await convertDownloaded(job, workspace, source)

  const { hub, files } = await listing()
  const paths = files.map(({ path }) => path)
  const hasSafetensors = paths.includes('config.json') && (paths.includes(SINGLE_FILE) || paths.includes(INDEX_FILE))
  if (wantsGguf || (!hasSafetensors && paths.some((path) => /\.gguf$/i.test(path)))) {
    return await addGguf(job, workspace, hub, source, chooseGguf(source, files, job.quant), anyQuant)
  }
  if (!hasSafetensors) throw noWeights(paths)
  try {
    await discardIfUnusable(workspace.downloads, () => fetchSafetensors(job, hub, files, workspace.downloads))
  } catch (error) {
    // A name tells the size best, since quantized weights take fewer than two bytes each.
    const { name } = source.repository
    const bytes = files.reduce((sum, file) => sum + (/^model.*\.safetensors$/.test(file.path) ? file.bytes : 0), 0)
    throw withNearest(error, name, parametersInName(name) ?? bytes / 2)
  }
  return await convertDownloaded(job, workspace, source)
}

/** A hub model's repository, in the lower-case form that keys its lock and downloads. Undefined for a local model. */
export function repositoryOf(model: StoredModel): string | undefined {
  const source = parseHubName(model.source)
  return source && hubName(source.repository).toLowerCase()
}

function addedFrom({ db, quant }: Job, { repository, file, tag }: HubSource, anyQuant: boolean): StoredModel[] {
  const models = listModels(db).filter((model) => {
    if (repositoryOf(model) !== hubName(repository).toLowerCase() || !hasQuant(model, quant)) return false
    const sourceFile = parseHubName(model.source)?.file ?? ''
    if (!file && !tag) return true
    // Naming a file without a quantization means the file as published, and not a copy that was quantized here.
    if (!quant && model.source_stamp === QUANTIZED_HERE) return false
    return file ? sourceFile === partsOf(file)[0] : hasTag(sourceFile, tag!)
  })
  return quant || file || tag ? models : defaultFirst(models, anyQuant)
}

/** Runs `work`, and deletes the download folder if the model proves unusable, since no retry could use its files. */
async function discardIfUnusable<Result>(folder: string, work: () => Promise<Result>): Promise<Result> {
  try {
    return await work()
  } catch (error) {
    const codes = ['bad_model', 'unsupported_model', 'empty_file', 'limit_exceeded', 'not_found']
    if (error instanceof WhetstoneError && codes.includes(error.code))
      await rm(folder, { recursive: true, force: true })
    throw error
  }
}

/**
 * Downloads the configuration and tokenizer first, so that an unsupported model fails before its weights are fetched.
 */
async function fetchSafetensors(job: Job, hub: HubClient, files: HubFile[], folder: string): Promise<void> {
  const named = (names: string[]) => files.filter(({ path }) => names.includes(path))
  const fetchFiles = (names: string[]) => download(hub, named(names), folder, job.report)
  const small = [...DESCRIPTION_FILES, INDEX_FILE]

  await fetchFiles(['config.json'])
  await planConversion(folder)
  await keepOnly(folder, files)
  await fetchFiles(small)
  await callConverter(job, 'check', { folder })
  const paths = files.map(({ path }) => path)
  await fetchFiles(await weightFiles(folder, paths))
  await writeFile(join(folder, COMPLETE), '')
}

function convertDownloaded(job: Job, workspace: Workspace, { repository }: HubSource): Promise<StoredModel> {
  const folder = workspace.downloads
  const origin = { name: posix.basename(repository.name), source: hubName(repository), source_stamp: '' }
  return discardIfUnusable(folder, () => importConverted(job, workspace, folder, origin))
}

export async function discardIfLarge(folder: string): Promise<void> {
  if ((await diskUsage(folder)).bytes > MAX_KEPT_BYTES) await rm(folder, { recursive: true, force: true })
}

async function addGguf(
  job: Job,
  workspace: Workspace,
  hub: HubClient,
  source: HubSource,
  parts: HubFile[],
  anyQuant: boolean,
): Promise<StoredModel> {
  const first = parts[0]!
  const added = await firstIntact(job, addedFrom(job, { ...source, file: first.path }, anyQuant))
  if (added) return added

  const paths = parts.map((part) => join(workspace.downloads, localName(part)))
  const origin = {
    name: nameOfGguf(localName(first)),
    source: hubName(source.repository, first.path),
    source_stamp: '',
  }
  // The headers are enough to refuse a model, before its weights are downloaded.
  const headers = []
  for (const part of parts) {
    headers.push(
      await readGgufFrom(hubName(source.repository, part.path), part.bytes, (bytes) => hub.readStart(part, bytes)),
    )
  }
  const converts = needsConverting(joinHeaders(headers), job.quant)
  if (converts) origin.source_stamp = QUANTIZED_HERE
  await download(hub, parts, workspace.downloads, job.report)

  const model = await discardIfUnusable(workspace.downloads, async () => {
    if (parts.length > 1) return importParts(job, workspace, paths, origin)
    if (converts) return importConverted(job, workspace, paths[0]!, origin)
    return importGguf(job, workspace, await stage(paths[0]!, workspace), origin)
  })
  for (const path of paths) await rm(path, { force: true })
  return model
}
