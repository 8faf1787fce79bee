/** Fetches a dataset from the Hugging Face hub, as the files of one subset and split. */
import { existsSync, statSync } from 'node:fs'
import { mkdir, readdir, rename, rm } from 'node:fs/promises'
import { join, posix } from 'node:path'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import { isDataFile } from '../../datasets/files/listing'
import { hasNotes, saveNotes, subfolderOf } from '../../datasets/files/stored-folder'
import { sha256OfJson } from '../../formats/sha256'
import { HubClient, hubEndpoint, TransientError } from '../../hub/client'
import { readCard } from '../../hub/dataset-card'
import { type DatasetName, NAME, nameOfAddress, parseDatasetName } from '../../hub/dataset-name'
import { download } from '../../hub/download'
import { readToken } from '../../hub/token'
import type { Context } from '../../runtime/context'
import { lockSource, startJob } from '../models/job'

const SHORT_NAME = new RegExp(String.raw`^(?<name>(?<owner>${NAME})/${NAME})(@[\w~.%-]+)?(:.+)?$`)

/**
 * Normalises a hub dataset's URL or short name to `hf:owner/name`. Returns undefined for text that is, or looks like, a
 * local path relative to `folder`.
 */
export function asHubName(typed: string, folder = '.'): string | undefined {
  const text = typed.trim()
  if (/^hf:(?!\/\/)/.test(text)) return text
  const { name = '', owner } = SHORT_NAME.exec(text)?.groups ?? {}
  const isFileName = /\.[a-z][a-z\d]{0,4}$/.test(name) || isDataFile(text.split(':')[0]!)
  return nameOfAddress(text) ?? (owner && !existsSync(join(folder, owner)) && !isFileName ? `hf:${text}` : undefined)
}

async function chooseFiles(hub: HubClient, dataset: DatasetName) {
  // Imported lazily, since most commands never need it.
  const { chooseDatasetFiles } = await import('../../hub/choose-dataset-files')
  const listed = await hub.list()
  const paths = listed.map(({ path }) => path)
  const { chosen, notes } = chooseDatasetFiles(paths, dataset, await readCard(hub, listed))
  return { files: listed.filter(({ path }) => chosen.has(path)), notes }
}

/**
 * Downloads a dataset and returns its folder. Each version has its own folder, since earlier runs refer to theirs. When
 * the hub cannot be reached, the newest local version is used.
 */
export async function fetchDataset(context: Context, fullName: string, call: CallContext<Progress>): Promise<string> {
  const dataset = parseDatasetName(fullName)
  const { name, revision } = dataset
  const digest = (value: unknown) => sha256OfJson(value).slice(0, 12)
  const root = join(context.home.datasets, `hub-${digest([hubEndpoint().href, fullName.toLowerCase()])}`)
  const job = startJob(context, call)
  await using workspace = await lockSource(job, fullName)
  const changed = (version: string) => statSync(join(root, version)).mtimeMs
  const versions = (await readdir(root).catch((): string[] => [])).sort((one, other) => changed(other) - changed(one))
  const folderOf = (version: string) => join(root, version, posix.basename(name))

  const hub = new HubClient({ name, revision, type: 'dataset' }, call.signal, await readToken(context.home))
  const choice = await chooseFiles(hub, dataset).catch((error) =>
    error instanceof TransientError && versions[0] ? undefined : Promise.reject(error as Error),
  )
  if (!choice) {
    const kept = folderOf(versions[0]!)
    if (!hasNotes(kept))
      await saveNotes(kept, [
        `The hub cannot be reached, so an earlier download of ${name} is read. It may hold every split.`,
      ])
    return kept
  }
  const version = digest(choice.files)
  if (!versions.includes(version)) {
    await download(hub, choice.files, join(workspace.downloads, version, posix.basename(name)), job.report, subfolderOf)
    await mkdir(root, { recursive: true })
    await rename(join(workspace.downloads, version), join(root, version))
    await rm(workspace.downloads, { recursive: true })
  }
  await saveNotes(folderOf(version), choice.notes)
  return folderOf(version)
}
