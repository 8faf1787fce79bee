import { open } from 'node:fs/promises'
import type { ServerResponse } from 'node:http'
import { basename } from 'node:path'
import { pipeline } from 'node:stream/promises'
import { HttpError } from './http'

/**
 * Builds a Content-Disposition value. RFC 8187 also requires escaping four characters that `encodeURIComponent` does
 * not escape.
 */
function attachment(name: string): string {
  const encoded = encodeURIComponent(name).replace(/['()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16)}`)
  return `attachment; filename*=UTF-8''${encoded}`
}

/** The files that a browser may download: the exports made through this host, and nothing else on the disk. */
export class Downloads {
  private readonly offered = new Set<string>()

  offer(path: string): void {
    this.offered.add(path)
  }

  async send(path: string, response: ServerResponse): Promise<void> {
    const file = this.offered.has(path) ? await open(path).catch(() => null) : null
    if (!file) throw new HttpError(404, 'not_found', 'There is no such export.', 'Export the run again.')
    try {
      response.writeHead(200, {
        'content-type': 'application/octet-stream',
        'content-length': (await file.stat()).size,
        'content-disposition': attachment(basename(path)),
      })
      await pipeline(file.createReadStream({ autoClose: false }), response)
    } finally {
      await file.close()
    }
  }
}
