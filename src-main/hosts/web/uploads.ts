import { randomUUID } from 'node:crypto'
import { createWriteStream } from 'node:fs'
import { mkdir, readdir, rename, rm, utimes } from 'node:fs/promises'
import type { IncomingMessage } from 'node:http'
import { dirname, join, relative, sep } from 'node:path'
import { pipeline } from 'node:stream/promises'
import { maxUploadDepth, type WebCalls } from '../../contract/hosts'
import type { Input, Output } from '../../contract/protocol'
import { safeName } from '../../formats/files'
import { checkFreeSpace } from '../../runtime/disk'
import { newUploadFolder, removeStaleUploads, removeUpload } from '../upload-folders'
import { HttpError } from './http'

const ON_THE_SERVER = 'Copy it to the computer that runs Whetstone, and choose it there.'

/** What Windows cannot have in a name, or takes for a device. */
const NOT_ON_WINDOWS = /[<>:"|?*]|[. ]$|^(con|prn|aux|nul|com\d|lpt\d)(\.|$)/i

/**
 * Splits a file's path within an uploaded folder. A name is never mended, because it may be a label, or a sheet may
 * refer to it.
 */
function namesIn(path: string): string[] {
  const names = path.split('/')
  const isUnfit = (name: string) =>
    /^\.{0,2}$|[\p{Cc}\\]/u.test(name) ||
    Buffer.byteLength(name) > 255 ||
    (process.platform === 'win32' && NOT_ON_WINDOWS.test(name))
  if (names.length <= maxUploadDepth && !names.some(isUnfit)) return names
  const message = `The server cannot keep a file under the name ${JSON.stringify(path.slice(0, 300))}.`
  throw new HttpError(400, 'bad_request', message, 'Rename it, and drop the folder again.')
}

/** Holds the files and folders sent from a browser, each in its own folder, until `datasets.add` copies them. */
export class Uploads {
  private readonly own = new Set<string>()
  /** The bytes and files that each open folder may still be sent. */
  private readonly room = new Map<string, { bytes: number; files: number }>()

  constructor(
    private readonly root: string,
    private readonly limitBytes: number,
  ) {}

  /** Streams the request's body to a file and returns its path. An interrupted upload is deleted. */
  async receive(request: IncomingMessage, name: string): Promise<string> {
    this.checkSize(Number(request.headers['content-length'] ?? 0))
    const folder = await newUploadFolder(this.root)
    this.own.add(folder)
    const path = join(folder, safeName(name.split(/[/\\]/).pop()!))
    let bytes = 0
    try {
      await save(request, path, (more) => this.checkSize((bytes += more)))
      return path
    } catch (error) {
      await removeUpload(folder)
      throw error
    }
  }

  /** Opens a folder for `receiveInto`, and lists the files that it already holds from an interrupted upload. */
  async open({ key, bytes, files }: Input<WebCalls['uploads.open']>): Promise<Output<WebCalls['uploads.open']>> {
    this.checkSize(bytes)
    await removeStaleUploads(this.root)
    const path = this.filesOf(key)
    await mkdir(path, { recursive: true })
    await utimes(dirname(path), new Date(), new Date())
    this.own.add(dirname(path))
    this.room.set(key, { bytes, files })
    const held = (await readdir(path, { recursive: true, withFileTypes: true }))
      .filter((entry) => entry.isFile())
      .map(({ parentPath, name }) => relative(path, join(parentPath, name)).replaceAll(sep, '/'))
    if (held.length === 0) checkFreeSpace(path, bytes, 'The upload')
    return { path, held }
  }

  /** Streams the request's body to a file of an open folder. The file appears only once it is whole. */
  async receiveInto(key: string, request: IncomingMessage, name: string): Promise<string> {
    const room = this.room.get(key)
    if (!room) throw new HttpError(404, 'not_found', 'This upload has ended.', 'Drop the folder again.')
    const path = join(this.filesOf(key), ...namesIn(name))
    const take = (bytes: number, files = 0) => {
      if ((room.bytes -= bytes) >= 0 && (room.files -= files) >= 0) return
      throw new HttpError(413, 'limit_exceeded', 'The folder has grown since it was dropped.', 'Drop it again.')
    }
    take(0, 1)
    const partial = join(dirname(this.filesOf(key)), randomUUID())
    try {
      await save(request, partial, take)
      await mkdir(dirname(path), { recursive: true })
      await rename(partial, path)
      return path
    } catch (error) {
      await rm(partial, { force: true })
      throw error
    }
  }

  async discard(key: string): Promise<void> {
    this.room.delete(key)
    await removeUpload(dirname(this.filesOf(key)))
  }

  async close(): Promise<void> {
    await Promise.all([...this.own].map(removeUpload))
  }

  private filesOf(key: string): string {
    return join(this.root, `upload-${key}`, 'files')
  }

  private checkSize(bytes: number): void {
    if (bytes <= this.limitBytes) return
    throw new HttpError(413, 'limit_exceeded', `An upload can be at most ${this.limitBytes / 1e9} GB.`, ON_THE_SERVER)
  }
}

/** Writes a request's body to a file. `onChunk` hears the size of each piece first, and may refuse it by throwing. */
async function save(request: IncomingMessage, path: string, onChunk: (bytes: number) => void): Promise<void> {
  async function* chunks(): AsyncGenerator<Buffer> {
    // Do not destroy the request when the size check throws, or the error response could not be sent.
    for await (const chunk of request.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
      onChunk(chunk.length)
      yield chunk
    }
  }
  await pipeline(chunks(), createWriteStream(path))
}
