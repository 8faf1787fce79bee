/** Turns a file that the user picked or dropped into a path that the host can read. */
import { Failure, WhetstoneError } from '@contract/errors'
import { type PickerKind, Upload, uploadLimitBytes } from '@contract/hosts'
import { z } from 'zod'
import { call, desktop, disconnected, serverUrl } from './connection'
import { Store } from './store'
import type { TaskOptions } from './task'

/** The request that `ServerPicker` is showing, or null while that dialog is closed. */
export const serverPickerRequest = new Store<{ wanted: PickerKind; answer: (path: string | null) => void } | null>(null)

/** Asks the user for a path on the computer that runs Whetstone. Resolves to null if they cancel. */
export async function choosePath(wanted: PickerKind): Promise<string | null> {
  if (desktop) return (await call('dialogs.open', { wanted })).path
  const path = await new Promise<string | null>((answer) => serverPickerRequest.set({ wanted, answer }))
  serverPickerRequest.set(null)
  return path
}

export function fileName(path: string): string {
  return path.split(/[/\\]/).findLast(Boolean) ?? path
}

/**
 * Uploads a file to the web host and returns its path there. This uses XMLHttpRequest because `fetch` cannot report
 * upload progress. The browser streams the file from disk with either API.
 */
export function upload(
  file: File,
  place: { name: string; key?: string },
  signal: AbortSignal,
  onSent: (bytes: number) => void,
): Promise<string> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted()
    const request = new XMLHttpRequest()
    const abort = () => request.abort()
    request.open('POST', serverUrl('/api/uploads', place))
    request.responseType = 'json'
    request.upload.onprogress = ({ loaded }) => onSent(loaded)
    request.onloadend = () => {
      signal.removeEventListener('abort', abort)
      const path = Upload.safeParse(request.response).data?.path
      const failure = z.object({ error: Failure }).safeParse(request.response).data?.error
      if (path) resolve(path)
      else reject(failure ? WhetstoneError.from(failure) : disconnected)
    }
    signal.addEventListener('abort', abort)
    request.send(file)
  })
}

const unreadable = ({ name }: File) =>
  new WhetstoneError(
    'unreadable_file',
    `${name} is not a file that can be read.`,
    'If it is in an archive or an email, save it first.',
  )

/** Reads a byte of a file, because uploading one that cannot be read would fail as a lost connection does. */
export async function checkReadable(file: File): Promise<void> {
  await (file.size > 0 ? file.slice(0, 1) : file).arrayBuffer().catch(() => Promise.reject(unreadable(file)))
}

/** Returns a path that the host can read. The desktop app reads the file in place, but a browser must upload it. */
export async function pathOfFile(file: File, { signal, onUpdate }: TaskOptions): Promise<string> {
  if (desktop) return desktop.pathOf(file) || Promise.reject(unreadable(file))
  if (file.size > uploadLimitBytes) {
    throw new WhetstoneError(
      'limit_exceeded',
      `${file.name} is larger than the ${uploadLimitBytes / 1e9} GB that can be uploaded.`,
      'Copy it to the computer that runs Whetstone, and choose it there.',
    )
  }
  await checkReadable(file)
  return upload(file, { name: file.name }, signal, (done) =>
    onUpdate({ label: `Uploading ${file.name}`, done, total: file.size, unit: 'bytes' }),
  )
}
