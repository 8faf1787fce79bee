/** Downloads the mmproj of a GGUF repository, or converts it from a repository's safetensors. */
import { existsSync } from 'node:fs'
import { rm, writeFile } from 'node:fs/promises'
import { join, posix } from 'node:path'
import { WhetstoneError } from '../../contract/errors'
import { readGguf, readGgufFrom } from '../../formats/gguf'
import { isModelFile } from '../../hub/choose-gguf'
import { familyName, sortMmprojs } from '../../hub/choose-mmproj'
import { HubClient, type HubFile } from '../../hub/client'
import { download, localName } from '../../hub/download'
import { type HubSource, parseHubName } from '../../hub/source'
import { readToken } from '../../hub/token'
import { INDEX_FILE, weightFiles } from '../../models/convert/checkpoint'
import { visionNameOf } from '../../models/convert/multimodal'
import { checkFit } from '../../models/vision/fit'
import { PROCESSOR_FILES } from '../../models/vision/plan-mmproj'
import type { StoredModel } from '../../store/models'
import { convertMmproj, hasEncoder, stage } from './import'
import type { Job, Workspace } from './job'
import { stampIfIntact } from './library'
import { attachMmproj, managedPathOf, nameMmprojHint } from './mmproj'

/** A marker file: the download folder holds all that the picture encoder is converted from, verified. */
const ENCODER_COMPLETE = '.encoder-complete-1'

/** Lists a repository's files, once, and only when they are first asked for. */
export type Listing = () => Promise<{ hub: HubClient; files: HubFile[] }>

export function openRepository(job: Job, { repository }: HubSource): Listing {
  let listed: ReturnType<Listing> | undefined
  async function list() {
    const hub = new HubClient(repository, job.signal, await readToken(job.home))
    return { hub, files: await hub.list() }
  }
  return () => (listed ??= list())
}

async function fromSafetensors(job: Job, workspace: Workspace, listing: Listing, model: StoredModel) {
  const folder = workspace.downloads
  async function fetchFiles(names: string[]) {
    const { hub, files } = await listing()
    const named = files.filter(({ path }) => names.includes(path))
    await download(hub, named, folder, job.report)
  }
  if (!existsSync(join(folder, ENCODER_COMPLETE))) {
    if (!existsSync(join(folder, 'config.json'))) await fetchFiles(['config.json'])
    if (!(await hasEncoder(folder, () => fetchFiles([...PROCESSOR_FILES, INDEX_FILE])))) return undefined
    const paths = (await listing()).files.map(({ path }) => path)
    await fetchFiles(await weightFiles(folder, paths, visionNameOf))
    await writeFile(join(folder, ENCODER_COMPLETE), '')
  }
  return convertMmproj(job, workspace, folder, model)
}

/** A repository that holds one model has no other model's mmproj, whatever the file is called. */
function candidatesFor(model: StoredModel, file: string, paths: string[]): string[] {
  const { named, unnamed, others } = sortMmprojs(file, paths)
  const rivals = paths.filter((path) => isModelFile(path) && familyName(path) !== familyName(file))
  const isOnlyOne = new Set(others.map(familyName)).size === 1
  if (rivals.length === 0) return [...named, ...unnamed, ...(isOnlyOne ? others : [])]
  const isAlone = !rivals.some((path) => posix.dirname(path) === posix.dirname(file))
  const beside = unnamed.filter((path) => isAlone && posix.dirname(path) === posix.dirname(file))
  if (named.length + beside.length > 0 || unnamed.length === 0) return [...named, ...beside]
  const message = `The repository holds several models, and does not say which of them ${unnamed[0]} is for.`
  throw new WhetstoneError('no_mmproj', message, nameMmprojHint(model))
}

async function fromGguf(job: Job, workspace: Workspace, listing: Listing, model: StoredModel, file: string) {
  const { hub, files } = await listing()
  const paths = files.map(({ path }) => path)
  const [chosen] = candidatesFor(model, file, paths).map((path) => files[paths.indexOf(path)]!)
  if (!chosen) return undefined
  // Another quantization of the model may have brought it already.
  const path = managedPathOf(job.home, chosen.hash)
  if (await stampIfIntact(job, { path, bytes: chosen.bytes, sha256: chosen.hash, file_stamp: '' }))
    return attachMmproj(job, model, path, false)

  const header = await readGgufFrom(chosen.path, chosen.bytes, (bytes) => hub.readStart(chosen, bytes))
  checkFit(header, await readGguf(model.path))
  await download(hub, [chosen], workspace.downloads, job.report)
  const downloaded = join(workspace.downloads, localName(chosen))
  const attached = await attachMmproj(job, model, await stage(downloaded, workspace), true)
  await rm(downloaded, { force: true })
  return attached
}

/** An `MmprojSearch` for a model from the hub. `workspace` is that of its repository. */
export function mmprojFromHub(job: Job, workspace: Workspace, listing: Listing, model: StoredModel) {
  const { file } = parseHubName(model.source)!
  return file ? fromGguf(job, workspace, listing, model, file) : fromSafetensors(job, workspace, listing, model)
}
