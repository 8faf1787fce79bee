import { createReadStream } from 'node:fs'
import { stat } from 'node:fs/promises'
import type { ServerResponse } from 'node:http'
import { basename } from 'node:path'
import { pipeline } from 'node:stream/promises'
import { ZipFile } from 'yazl'
import { entriesOf } from '../../runtime/disk'
import { HttpError } from './http'

/**
 * Builds a Content-Disposition value. RFC 8187 also requires escaping four characters that `encodeURIComponent` does
 * not escape.
 */
function attachment(name: string): string {
  const encoded = encodeURIComponent(name).replace(/['()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16)}`)
  return `attachment; filename*=UTF-8''${encoded}`
}

function writeHead(response: ServerResponse, name: string, type: string, bytes?: number): void {
  if (bytes !== undefined) response.setHeader('content-length', bytes)
  response.writeHead(200, { 'content-type': type, 'content-disposition': attachment(name) })
}

/** Sends files and folders as a zip archive, made as it is sent. Weights hardly compress, so nothing is compressed. */
async function sendArchive(paths: string[], response: ServerResponse): Promise<void> {
  const archive = new ZipFile().on('error', (error: Error) => response.destroy(error))
  async function add(path: string, name: string): Promise<void> {
    const stats = await stat(path).catch(() => null)
    if (stats?.isFile()) archive.addFile(path, name, { compress: false })
    if (!stats?.isDirectory()) return
    for (const entry of (await entriesOf(path, /^[^.]/)).sort()) await add(entry, `${name}/${basename(entry)}`)
  }
  for (const path of paths) await add(path, basename(path))
  archive.end()
  writeHead(response, `${basename(paths[0]!)}.zip`, 'application/zip')
  await pipeline(archive.outputStream, response)
}

/** A file or a folder, and any files beside it that go with it. */
export interface Offer {
  path: string
  companions?: string[]
}

/** What a browser may download: the exports and datasets that this host has told it of, and nothing else on disk. */
export class Downloads {
  /** The companions of each path that has been offered. */
  private readonly offered = new Map<string, string[]>()

  offer({ path, companions = [] }: Offer): void {
    this.offered.set(path, companions)
  }

  /** A folder comes as an archive. So does a file with its companions, when the `whole` of it is asked for. */
  async send(path: string, whole: boolean, response: ServerResponse): Promise<void> {
    const companions = this.offered.get(path)
    const stats = companions && (await stat(path).catch(() => null))
    if (!stats) throw new HttpError(404, 'not_found', 'There is no such export.', 'Export the run again.')
    if (stats.isDirectory() || (whole && companions.length > 0)) return sendArchive([path, ...companions], response)
    writeHead(response, basename(path), 'application/octet-stream', stats.size)
    await pipeline(createReadStream(path), response)
  }
}
