/** Fetches a dataset from the Hugging Face hub, as the files of one subset and split. */
import { existsSync, statSync } from 'node:fs'
import { mkdir, readdir, rename, rm } from 'node:fs/promises'
import { join, posix } from 'node:path'
import { WhetstoneError } from '../../contract/errors'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import { chooseAmong, isDataFile, isHeldOut, isTraining, wordsOf } from '../../datasets/files/listing'
import { sha256OfJson } from '../../formats/sha256'
import { HubClient, type HubFile, hubEndpoint, TransientError } from '../../hub/client'
import { download, localName } from '../../hub/download'
import { readToken } from '../../hub/token'
import type { Context } from '../../runtime/context'
import { claimSource, startJob } from '../models/job'

const NAME = String.raw`\w[\w.-]{0,95}`
const WRITTEN = new RegExp(
  String.raw`^hf:(?<name>${NAME}/${NAME})(@(?<revision>${NAME}))?(:(?<part>\w[\w./-]{0,200}))?$`,
)
/** As `datasets` names the pieces of a split. */
const SHARD = /^(.+)-\d{5}-of-\d{5}/
const SHORT = new RegExp(String.raw`^(?<owner>${NAME})/${NAME}(@${NAME})?(:\w[\w./-]*)?$`)

/** `hf:owner/name`, for any usual way to name a hub dataset. Undefined for what is, or looks like, a path. */
export function asHubName(typed: string, folder = '.'): string | undefined {
  const text = typed.trim()
  if (/^hf:(?!\/\/)/.test(text)) return text
  const address = /^(?:hf:\/|(?:https?:\/\/)?(?:www\.)?(?:huggingface|hf)\.co)\/datasets\/([^/?#]+\/[^/?#]+)/i.exec(
    text,
  )
  if (address) return `hf:${address[1]}`
  const owner = SHORT.exec(text)?.groups?.owner
  return owner && !existsSync(join(folder, owner)) && !isDataFile(text) && !/\.[a-z][a-z\d]{0,4}$/.test(text)
    ? `hf:${text}`
    : undefined
}

/** The folders of a file that do not name a split. */
const subsetOf = (path: string) =>
  posix
    .dirname(path)
    .split('/')
    .filter((name) => !/^(\.|data)$/.test(name) && !isTraining(name) && !isHeldOut(name))
    .join('/')

function chooseFiles(listed: HubFile[], name: string, part: string | undefined): HubFile[] {
  const all = listed.map(({ path }) => path).filter(isDataFile)
  const parts = part?.toLowerCase().split('/') ?? []
  const fits = (path: string) =>
    parts.every(
      (wanted) =>
        path.toLowerCase().split('/').includes(wanted) ||
        `-${wordsOf(posix.basename(path)).join('-')}-`.includes(`-${wordsOf(wanted).join('-')}-`),
    )
  const { chosen } = chooseAmong(all.filter(fits))
  if (chosen.length === 0) {
    const hint =
      all.length > 0
        ? `Its files include ${all.slice(0, 5).join(', ')}.`
        : 'A dataset that is built by a script cannot be read. Choose another.'
    throw new WhetstoneError('not_found', `The dataset ${name} has no data file${part ? ` for "${part}"` : ''}.`, hint)
  }
  const subsets = [...new Set(chosen.map(subsetOf))]
  if (subsets.length > 1 && !subsets.includes('default')) {
    const message = `The dataset ${name} has several subsets: ${subsets
      .slice(0, 20)
      .map((subset) => subset || '(top)')
      .join(', ')}.`
    throw new WhetstoneError('bad_request', message, `Name one, as in hf:${name}:${subsets.find(Boolean)}.`)
  }
  const kept = new Set(subsets.length > 1 ? chosen.filter((path) => subsetOf(path) === 'default') : chosen)
  const splits = [...new Set([...kept].flatMap((path) => SHARD.exec(posix.basename(path))?.[1] ?? []))]
  if (splits.length > 1) {
    const message = `The dataset ${name} has several splits: ${splits.slice(0, 20).join(', ')}.`
    throw new WhetstoneError('bad_request', message, `Name one, as in hf:${name}:${[...parts, splits[0]].join('/')}.`)
  }
  return listed.filter(({ path }) => kept.has(path))
}

/** Returns a folder. Each version keeps its own, for the runs that name it. The newest serves when the hub cannot be reached. */
export async function fetchDataset(context: Context, written: string, call: CallContext<Progress>): Promise<string> {
  const { name, revision = 'main', part } = WRITTEN.exec(written)?.groups ?? {}
  if (!name)
    throw new WhetstoneError(
      'bad_request',
      'That is not the name of a dataset on the hub.',
      'Write it as hf:owner/name, or hf:owner/name:subset/split.',
    )
  const digest = (value: unknown) => sha256OfJson(value).slice(0, 12)
  const root = join(context.home.datasets, `hub-${digest([hubEndpoint().href, written.toLowerCase()])}`)
  const job = startJob(context, call)
  await using workspace = await claimSource(job, written)
  const changed = (version: string) => statSync(join(root, version)).mtimeMs
  const versions = (await readdir(root).catch((): string[] => [])).sort((one, other) => changed(other) - changed(one))
  const folderOf = (version: string) => join(root, version, posix.basename(name))

  const hub = new HubClient({ name, revision, type: 'dataset' }, call.signal, await readToken(context.home))
  const listed = await hub
    .list()
    .catch((error) => (error instanceof TransientError && versions[0] ? undefined : Promise.reject(error as Error)))
  if (!listed) return folderOf(versions[0]!)
  const files = chooseFiles(listed, name, part)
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
