import { createWriteStream } from 'node:fs'
import { mkdir, mkdtemp, readdir, rm, stat } from 'node:fs/promises'
import type { IncomingMessage } from 'node:http'
import { join } from 'node:path'
import { pipeline } from 'node:stream/promises'
import { safeName } from '../../formats/files'
import { HttpError } from './http'

/** An upload older than this was left by a killed host, or has long since been copied or abandoned. */
const MAX_AGE_MS = 24 * 60 * 60 * 1000

const remove = (folder: string) => rm(folder, { recursive: true, force: true })

/** Holds the files sent from a browser, each in its own folder, until `datasets.add` copies them. */
export class Uploads {
  private readonly own = new Set<string>()

  constructor(
    private readonly root: string,
    private readonly limitBytes: number,
  ) {}

  /** Streams the request's body to a file and returns its path. An interrupted upload is deleted. */
  async receive(request: IncomingMessage, name: string): Promise<string> {
    this.checkSize(Number(request.headers['content-length'] ?? 0))
    await this.removeStale()
    await mkdir(this.root, { recursive: true })
    const folder = await mkdtemp(join(this.root, 'upload-'))
    this.own.add(folder)
    const path = join(folder, safeName(name.split(/[/\\]/).pop()!))
    try {
      await pipeline(this.limited(request), createWriteStream(path))
      return path
    } catch (error) {
      await remove(folder)
      throw error
    }
  }

  /** Deletes old uploads. Other hosts may share the folder, so age is the only sign that one is abandoned. */
  async removeStale(): Promise<void> {
    for (const name of await readdir(this.root).catch(() => [])) {
      if (!name.startsWith('upload-')) continue
      const folder = join(this.root, name)
      const status = await stat(folder).catch(() => null)
      if (status && Date.now() - status.mtimeMs > MAX_AGE_MS) await remove(folder)
    }
  }

  async close(): Promise<void> {
    await Promise.all([...this.own].map(remove))
  }

  private async *limited(request: IncomingMessage): AsyncGenerator<Buffer> {
    let bytes = 0
    // Do not destroy the request when the size check throws, or the error response could not be sent.
    for await (const chunk of request.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
      this.checkSize((bytes += chunk.length))
      yield chunk
    }
  }

  private checkSize(bytes: number): void {
    if (bytes <= this.limitBytes) return
    throw new HttpError(
      413,
      'limit_exceeded',
      `An upload can be at most ${this.limitBytes / 1e9} GB.`,
      'Copy the file to the computer that runs Whetstone, and choose it there.',
    )
  }
}
