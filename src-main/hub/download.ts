import { createHash } from 'node:crypto'
import { existsSync } from 'node:fs'
import { mkdir, open, readdir, readFile, rename, rm, stat } from 'node:fs/promises'
import { join, posix } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { WhetstoneError } from '../contract/errors'
import type { Progress } from '../contract/progress'
import { sha256OfFile } from '../formats/sha256'
import { checkFreeSpace } from '../runtime/disk'
import { connectionLost, type HubClient, type HubFile, TransientError } from './client'

/** A download fails after this many consecutive attempts that made no progress. */
const MAX_ATTEMPTS = 3
/** The size limit for a file with a Git SHA-1, which is read whole to verify it. Larger files are in Git LFS. */
const MAX_GIT_FILE_BYTES = 2 ** 27
/** File systems allow 255 bytes in a name. This leaves room for the suffix of a partial download. */
const MAX_NAME_BYTES = 200
const WINDOWS_DEVICE = /^(con|prn|aux|nul|com\d|lpt\d) *(\.|$)/i

/** A hub file's name on disk. Its folders are dropped, so that a listing cannot point outside the download folder. */
export function localName({ path }: HubFile): string {
  const name = posix.basename(path)
  const isPlain = /^[\p{L}\w][\p{L}\w.+=@()[\] ,-]*$/u.test(name) && Buffer.byteLength(name) <= MAX_NAME_BYTES
  if (isPlain && !WINDOWS_DEVICE.test(name) && !path.split('/').some((segment) => /^\.{0,2}$/.test(segment)))
    return name
  const message = `The repository lists a file under an unsafe name: ${JSON.stringify(path.slice(0, 200))}.`
  throw new WhetstoneError('bad_model', message, 'Use another repository.')
}

/** A partial download's name includes the hash, so that it never resumes with another version of the file. */
const asPartial = (name: string, hash: string) => `${name}.${hash.slice(0, 16)}.partial`

function partialName(file: HubFile): string {
  const isSha1 = /^[0-9a-f]{40}$/.test(file.hash) && file.bytes <= MAX_GIT_FILE_BYTES
  if (isSha1 || /^[0-9a-f]{64}$/.test(file.hash)) return asPartial(localName(file), file.hash)
  // The hub omits a gated repository's hashes for users without access.
  const hint = 'If the repository is gated, accept its terms on the hub and add a token in Settings.'
  throw new WhetstoneError('access_denied', `The hub gave no checksum for ${file.path}.`, hint)
}

/** Deletes everything in `folder` but `files` and their partial downloads, such as files of an earlier revision. */
export async function keepOnly(folder: string, files: HubFile[]): Promise<void> {
  const wanted = new Set(files.flatMap(({ path, hash }) => [path, asPartial(path, hash)]))
  for (const name of await readdir(folder)) if (!wanted.has(name)) await rm(join(folder, name), { force: true })
}

/**
 * Downloads files into `root`, resuming partial ones. A file gets its final name only after its checksum matches.
 * `subfolderOf` gives the folder for a file, by its index, when two of them may share a name.
 */
export async function download(
  hub: HubClient,
  files: HubFile[],
  root: string,
  report: (progress: Progress) => void,
  subfolderOf: (index: number) => string = () => '',
) {
  const places = files.map((file, index) => ({ file, folder: join(root, subfolderOf(index)) }))
  await mkdir(root, { recursive: true })
  await checkSpace(places, root)
  const total = files.reduce((sum, file) => sum + file.bytes, 0)
  let finished = 0
  for (const { file, folder } of places) {
    await mkdir(folder, { recursive: true })
    const [path, partial] = [join(folder, localName(file)), join(folder, partialName(file))]
    const isIntact = (at: string) =>
      matchesChecksum(at, file, hub.signal, (done) =>
        report({ label: `Checking ${localName(file)}`, done, total: file.bytes, unit: 'bytes' }),
      )
    if (!existsSync(path) || !(await isIntact(path))) {
      await rm(path, { force: true })
      await fetchWithRetries(hub, file, partial, (bytes) =>
        report({ label: 'Downloading', done: finished + bytes, total, unit: 'bytes' }),
      )
      if (!(await isIntact(partial))) {
        await rm(partial)
        const message = `${file.path} did not match its checksum after the download, and was discarded.`
        throw new WhetstoneError('checksum_mismatch', message, 'Try again. If it happens again, check HF_ENDPOINT.')
      }
      await rename(partial, path)
    }
    finished += file.bytes
  }
}

async function sizeOf(path: string): Promise<number> {
  return existsSync(path) ? (await stat(path)).size : 0
}

async function checkSpace(places: { file: HubFile; folder: string }[], root: string): Promise<void> {
  let needed = 0
  for (const { file, folder } of places) {
    needed +=
      file.bytes - (await sizeOf(join(folder, localName(file)))) - (await sizeOf(join(folder, partialName(file))))
  }
  checkFreeSpace(root, needed, 'The download')
}

async function matchesChecksum(path: string, file: HubFile, signal: AbortSignal, onProgress: (bytes: number) => void) {
  if ((await sizeOf(path)) !== file.bytes) return false
  if (file.hash.length === 64) return (await sha256OfFile(path, { signal, onProgress })) === file.hash
  const blob = createHash('sha1').update(`blob ${file.bytes}\0`)
  return blob.update(await readFile(path)).digest('hex') === file.hash
}

async function fetchWithRetries(hub: HubClient, file: HubFile, partial: string, onBytes: (bytes: number) => void) {
  let furthest = await sizeOf(partial)
  for (let failures = 0; ;) {
    try {
      return await fetchRest(hub, file, partial, onBytes)
    } catch (error) {
      const reached = await sizeOf(partial)
      failures = reached > furthest ? 0 : failures + 1
      furthest = Math.max(furthest, reached)
      if (!(error instanceof TransientError) || failures === MAX_ATTEMPTS) throw error
      await sleep(hub.timing.retryMs * failures, undefined, { signal: hub.signal })
    }
  }
}

async function fetchRest(hub: HubClient, file: HubFile, partial: string, onBytes: (bytes: number) => void) {
  let have = await sizeOf(partial)
  if (have > 0 && have >= file.bytes) return
  const { status, body } = await hub.open(file, have > 0 ? `${have}-` : undefined)
  if (status !== 206) have = 0
  const out = await open(partial, have > 0 ? 'a' : 'w')
  try {
    for await (const chunk of body) {
      await out.writeFile(chunk)
      have += chunk.length
      // The server sent more than the listed size. Stop before the disk fills; the checksum test will reject the file.
      if (have > file.bytes) return
      onBytes(have)
    }
    await out.sync()
  } finally {
    await out.close()
  }
  if (have < file.bytes) throw connectionLost(file.path)
}
