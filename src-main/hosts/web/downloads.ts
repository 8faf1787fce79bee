import { createReadStream } from 'node:fs'
import { readdir, stat } from 'node:fs/promises'
import type { ServerResponse } from 'node:http'
import { basename, join } from 'node:path'
import { pipeline } from 'node:stream/promises'
import { ZipFile } from 'yazl'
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

/** Sends a folder as a zip archive, which is made as it is sent. Weights hardly compress, so nothing is compressed. */
async function sendFolder(folder: string, response: ServerResponse): Promise<void> {
  const archive = new ZipFile()
  for (const name of (await readdir(folder, { recursive: true })).sort()) {
    const path = join(folder, name)
    if (name.startsWith('.') || !(await stat(path)).isFile()) continue
    archive.addFile(path, join(basename(folder), name), { compress: false })
  }
  archive.on('error', (error: Error) => response.destroy(error)).end()
  writeHead(response, `${basename(folder)}.zip`, 'application/zip')
  await pipeline(archive.outputStream, response)
}

/** What a browser may download: the exports and datasets that this host has told it of, and nothing else on the disk. */
export class Downloads {
  private readonly offered = new Set<string>()

  offer(...paths: string[]): void {
    for (const path of paths) this.offered.add(path)
  }

  async send(path: string, response: ServerResponse): Promise<void> {
    const stats = this.offered.has(path) ? await stat(path).catch(() => null) : null
    if (!stats) throw new HttpError(404, 'not_found', 'There is no such export.', 'Export the run again.')
    if (stats.isDirectory()) return sendFolder(path, response)
    writeHead(response, basename(path), 'application/octet-stream', stats.size)
    await pipeline(createReadStream(path), response)
  }
}
