import { existsSync } from 'node:fs'
import { copyFile, readdir, rm, stat, writeFile } from 'node:fs/promises'
import { join, posix } from 'node:path'
import { WhetstoneError } from '../../contract/errors'
import { readGgufFrom } from '../../formats/gguf'
import { chooseGguf, hasTag } from '../../hub/choose-gguf'
import { HubClient, type HubFile } from '../../hub/client'
import { download, keepOnly, localName } from '../../hub/download'
import { hubName, type HubSource, parseHubName } from '../../hub/source'
import { readToken } from '../../hub/token'
import { planConversion } from '../../models/convert/architectures'
import { INDEX_FILE, noWeights, SINGLE_FILE, weightFiles } from '../../models/convert/checkpoint'
import { quantOf } from '../../models/convert/file-types'
import { DESCRIPTION_FILES } from '../../models/convert/folder'
import { nameOfGguf, partsOf } from '../../models/convert/parts'
import { listModels, type StoredModel } from '../../store/models'
import { callConverter, importConverted, importParts, needsConverting } from './import'
import { claimSource, type Job, type Workspace } from './job'
import { defaultFirst, firstIntact, hasQuant, register } from './library'

/** Safetensors up to this size are kept after converting, so that another quantization needs no download. */
const KEEP_BYTES = 4e9
/** Marks a folder that holds every file of the model, checked. The number is the version of the folder's layout. */
const COMPLETE = '.complete-1'
/** The `source_stamp` of a hub GGUF that was converted after its download. */
const QUANTIZED_HERE = 'converted'

/** Adds a model from the hub. One that is already there is returned without touching the network. */
export async function addFromHub(job: Job, source: HubSource, anyQuant: boolean): Promise<StoredModel> {
  const findAdded = () => firstIntact(job, addedFrom(job, source, anyQuant))
  // Looking before the lock too keeps a ready model from waiting on the download of another quantization.
  const ready = await findAdded()
  if (ready) return ready
  await using workspace = await claimSource(job, hubName(source.repository))
  const added = await findAdded()
  if (added) return added

  const wantsGguf = Boolean(source.file ?? source.tag)
  if (!wantsGguf && existsSync(join(workspace.downloads, COMPLETE)))
    return await convertDownloaded(job, workspace, source)

  const hub = new HubClient(source.repository, job.signal, await readToken(job.home))
  const files = await hub.list()
  const paths = files.map(({ path }) => path)
  const hasSafetensors = paths.includes('config.json') && (paths.includes(SINGLE_FILE) || paths.includes(INDEX_FILE))
  if (wantsGguf || (!hasSafetensors && paths.some((path) => /\.gguf$/i.test(path)))) {
    return await addGguf(job, workspace, hub, source, chooseGguf(source, files, job.quant), anyQuant)
  }
  if (!hasSafetensors) throw noWeights(paths)
  await discardingIfUnusable(workspace.downloads, () => fetchSafetensors(job, hub, files, workspace.downloads))
  return await convertDownloaded(job, workspace, source)
}

/** The repository of a model from the hub, in the form that names its lock and its downloads. */
export function repositoryOf(model: StoredModel): string | undefined {
  const source = parseHubName(model.source)
  return source && hubName(source.repository).toLowerCase()
}

function addedFrom({ db, quant }: Job, { repository, file, tag }: HubSource, anyQuant: boolean): StoredModel[] {
  const models = listModels(db).filter((model) => {
    if (repositoryOf(model) !== hubName(repository).toLowerCase() || !hasQuant(model, quant)) return false
    const madeFrom = parseHubName(model.source)?.file ?? ''
    if (!file && !tag) return true
    // A file that is named is meant as it is, not as it was once quantized here.
    if (!quant && model.source_stamp === QUANTIZED_HERE) return false
    return file ? madeFrom === partsOf(file)[0] : hasTag(madeFrom, tag!)
  })
  return quant || file || tag ? models : defaultFirst(models, anyQuant)
}

/** Nothing can resume from a model that is refused, so its files would only take up space. */
async function discardingIfUnusable<Result>(folder: string, work: () => Promise<Result>): Promise<Result> {
  try {
    return await work()
  } catch (error) {
    const codes = ['bad_model', 'unsupported_model', 'empty_file', 'limit_exceeded', 'not_found']
    if (error instanceof WhetstoneError && codes.includes(error.code))
      await rm(folder, { recursive: true, force: true })
    throw error
  }
}

/** Smallest first, so that a model that cannot be converted is refused before its weights are fetched. */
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

async function convertDownloaded(job: Job, workspace: Workspace, { repository }: HubSource): Promise<StoredModel> {
  const folder = workspace.downloads
  const origin = { name: posix.basename(repository.name), source: hubName(repository), source_stamp: '' }
  const model = await discardingIfUnusable(folder, () => importConverted(job, workspace, folder, origin))
  let bytes = 0
  for (const name of await readdir(folder)) bytes += (await stat(join(folder, name))).size
  if (bytes > KEEP_BYTES) await rm(folder, { recursive: true, force: true })
  return model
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
  // The header alone shows whether the file is of any use. That of a split model lists only its own part.
  const header = await readGgufFrom(origin.source, first.bytes, (bytes) => hub.readStart(first, bytes))
  const converts = parts.length === 1 ? needsConverting(header, job.quant) : job.quant && job.quant !== quantOf(header)
  if (converts) origin.source_stamp = QUANTIZED_HERE
  await download(hub, parts, workspace.downloads, job.report)

  const model = await discardingIfUnusable(workspace.downloads, async () => {
    if (parts.length > 1) return importParts(job, workspace, paths, origin)
    if (converts) return importConverted(job, workspace, paths[0]!, origin)
    return register(job, await stage(paths[0]!, workspace), origin, true)
  })
  for (const path of paths) await rm(path, { force: true })
  return model
}

/** The download itself, or a copy of it when the models are kept on another disk. */
async function stage(path: string, { staging }: Workspace): Promise<string> {
  if ((await stat(path)).dev === (await stat(staging)).dev) return path
  const copy = join(staging, 'copied.gguf')
  await copyFile(path, copy)
  return copy
}
