/** Fetches a dataset from the Hugging Face hub, as the files of one subset and split. */
import { existsSync, statSync } from 'node:fs'
import { mkdir, readdir, rename, rm } from 'node:fs/promises'
import { join, posix } from 'node:path'
import { WhetstoneError } from '../../contract/errors'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import { isDataFile } from '../../datasets/files/listing'
import { sha256OfJson } from '../../formats/sha256'
import { chooseDatasetFiles } from '../../hub/choose-dataset-files'
import { HubClient, hubEndpoint, TransientError } from '../../hub/client'
import { download, localName } from '../../hub/download'
import { readToken } from '../../hub/token'
import type { Context } from '../../runtime/context'
import { lockSource, startJob } from '../models/job'

const NAME = String.raw`\w[\w.-]{0,95}`
const FULL_NAME = new RegExp(
  String.raw`^hf:(?<name>${NAME}/${NAME})(@(?<revision>${NAME}))?(:(?<part>\w[\w./-]{0,200}))?$`,
)
const SHORT_NAME = new RegExp(String.raw`^(?<owner>${NAME})/${NAME}(@${NAME})?(:\w[\w./-]*)?$`)

/**
 * Normalises a hub dataset's URL or short name to `hf:owner/name`. Returns undefined for text that is, or looks like, a
 * local path relative to `folder`.
 */
export function asHubName(typed: string, folder = '.'): string | undefined {
  const text = typed.trim()
  if (/^hf:(?!\/\/)/.test(text)) return text
  const address = /^(?:hf:\/|(?:https?:\/\/)?(?:www\.)?(?:huggingface|hf)\.co)\/datasets\/([^/?#]+\/[^/?#]+)/i.exec(
    text,
  )
  if (address) return `hf:${address[1]}`
  const owner = SHORT_NAME.exec(text)?.groups?.owner
  return owner && !existsSync(join(folder, owner)) && !isDataFile(text) && !/\.[a-z][a-z\d]{0,4}$/.test(text)
    ? `hf:${text}`
    : undefined
}

/**
 * Downloads a dataset and returns its folder. Each version has its own folder, since earlier runs refer to theirs. When
 * the hub cannot be reached, the newest local version is used.
 */
export async function fetchDataset(context: Context, fullName: string, call: CallContext<Progress>): Promise<string> {
  const { name, revision = 'main', part } = FULL_NAME.exec(fullName)?.groups ?? {}
  if (!name)
    throw new WhetstoneError(
      'bad_request',
      'That is not the name of a dataset on the hub.',
      'Write it as hf:owner/name, or hf:owner/name:subset/split.',
    )
  const digest = (value: unknown) => sha256OfJson(value).slice(0, 12)
  const root = join(context.home.datasets, `hub-${digest([hubEndpoint().href, fullName.toLowerCase()])}`)
  const job = startJob(context, call)
  await using workspace = await lockSource(job, fullName)
  const changed = (version: string) => statSync(join(root, version)).mtimeMs
  const versions = (await readdir(root).catch((): string[] => [])).sort((one, other) => changed(other) - changed(one))
  const folderOf = (version: string) => join(root, version, posix.basename(name))

  const hub = new HubClient({ name, revision, type: 'dataset' }, call.signal, await readToken(context.home))
  const listed = await hub
    .list()
    .catch((error) => (error instanceof TransientError && versions[0] ? undefined : Promise.reject(error as Error)))
  if (!listed) return folderOf(versions[0]!)
  const files = chooseDatasetFiles(listed, name, part)
  const version = digest(files)
  if (versions.includes(version)) return folderOf(version)
  if (new Set(files.map(localName)).size < files.length) {
    throw new WhetstoneError(
      'bad_request',
      `The dataset ${name} has files of one name in several folders.`,
      `Name one folder, as in hf:${name}:${posix.dirname(files[0]!.path)}.`,
    )
  }

  await download(hub, files, join(workspace.downloads, version, posix.basename(name)), job.report)
  await mkdir(root, { recursive: true })
  await rename(join(workspace.downloads, version), join(root, version))
  await rm(workspace.downloads, { recursive: true })
  return folderOf(version)
}
