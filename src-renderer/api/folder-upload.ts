/** Uploads a folder to the web host, file by file. The host keeps what has arrived, so no file is sent twice. */
import { WhetstoneError } from '@contract/errors'
import { maxUploadFiles, uploadLimitBytes } from '@contract/hosts'
import { z } from 'zod'
import { call } from './connection'
import { checkReadable, upload } from './files'
import { SavedStore } from './saved-store'
import type { TaskOptions } from './task'

export interface FolderFile {
  /** Its path within the upload, with `/` between the names. */
  path: string
  file: File
}

/** Small files spend their time on round trips, so a few are sent at once. */
const AT_ONCE = 4
const REPORT_EVERY_MS = 100

/** The upload that has not ended. A reloaded page may not read the folder again, so it has to ask for it. */
export const unfinishedUpload = new SavedStore(
  'whetstone.upload',
  z.object({ name: z.string(), key: z.string() }).nullable(),
  null,
)

export function discardUpload(key: string): void {
  if (unfinishedUpload.get()?.key === key) unfinishedUpload.set(null)
  // If this fails, the host deletes the folder when it closes.
  call('uploads.discard', { key }).catch(() => {})
}

/** Each report redraws the screen, which is too slow to do for every one of many small files. */
function throttled(onUpdate: TaskOptions['onUpdate']): TaskOptions['onUpdate'] {
  let reportedAt = -Infinity
  return (progress) => {
    if (performance.now() - reportedAt < REPORT_EVERY_MS) return
    reportedAt = performance.now()
    onUpdate(progress)
  }
}

/** Lists the files, and stops as soon as they are past a limit. */
async function list(name: string, found: AsyncIterable<FolderFile>, { signal, onUpdate }: TaskOptions) {
  const tooMuch = (limit: string) =>
    new WhetstoneError(
      'limit_exceeded',
      `${name} holds more than the ${limit} that can be uploaded.`,
      'Copy it to the computer that runs Whetstone, and choose it there.',
    )
  const files: FolderFile[] = []
  let bytes = 0
  for await (const each of found) {
    signal.throwIfAborted()
    if (files.push(each) > maxUploadFiles) throw tooMuch(`${maxUploadFiles.toLocaleString('en')} files`)
    if ((bytes += each.file.size) > uploadLimitBytes) throw tooMuch(`${uploadLimitBytes / 1e9} GB`)
    onUpdate({ label: `Looking through ${name}`, done: files.length, total: null, unit: 'files' })
  }
  if (files.length > 0) return { files, bytes }
  throw new WhetstoneError('bad_data', `${name} holds no files.`, 'Drop a folder of pictures or of data files.')
}

/** A folder in which any file has changed gets another key, so that old and new files are never mixed. */
async function keyOf(files: FolderFile[]): Promise<string> {
  const listing = files.map(({ path, file }) => JSON.stringify([path, file.size, file.lastModified])).sort()
  const hash = await crypto.subtle.digest('SHA-256', new TextEncoder().encode(listing.join()))
  return Array.from(new Uint8Array(hash, 0, 12), (byte) => byte.toString(16).padStart(2, '0')).join('')
}

async function send(files: FolderFile[], key: string, cancel: AbortSignal, onBytes: (more: number) => void) {
  const failed = new AbortController()
  const signal = AbortSignal.any([cancel, failed.signal])
  const waiting = files.values()
  async function sendInTurn(): Promise<void> {
    for (const { path, file } of waiting) {
      let sent = 0
      const onSent = (bytes: number) => (onBytes(bytes - sent), (sent = bytes))
      await checkReadable(file)
      await upload(file, { key, name: path }, signal, onSent)
      onSent(file.size)
    }
  }
  await Promise.all(Array.from({ length: AT_ONCE }, sendInTurn)).finally(() => failed.abort())
}

/** Returns the folder on the host that holds the files. Cancelling deletes what has arrived. */
export async function uploadFolder(name: string, found: AsyncIterable<FolderFile>, options: TaskOptions) {
  const [signal, onUpdate] = [options.signal, throttled(options.onUpdate)]
  const { files, bytes } = await list(name, found, { signal, onUpdate })
  const folder = { key: await keyOf(files), bytes, files: files.length }
  const opened = await call('uploads.open', folder, { signal })
  unfinishedUpload.set({ name, key: folder.key })

  const held = new Set(opened.held)
  const missing = files.filter(({ path }) => !held.has(path))
  let done = missing.reduce((rest, { file }) => rest - file.size, bytes)
  const onBytes = (more: number) =>
    onUpdate({ label: `Uploading ${name}`, done: (done += more), total: bytes, unit: 'bytes' })
  onBytes(0)
  try {
    await send(missing, folder.key, signal, onBytes)
  } catch (error) {
    if (signal.aborted) discardUpload(folder.key)
    throw error
  }
  unfinishedUpload.set(null)
  // A disk that ignores case takes `a.jpg` and `A.jpg` for one file.
  if ((await call('uploads.open', folder, { signal })).held.length === files.length) return opened.path
  const hint = 'If two of its files have names that differ only in case, rename one. Then drop it again.'
  throw new WhetstoneError('unreadable_file', `Not every file of ${name} has arrived.`, hint)
}
