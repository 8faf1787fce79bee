import { createWriteStream } from 'node:fs'
import { mkdir, mkdtemp, readdir, rm, stat } from 'node:fs/promises'
import type { IncomingMessage } from 'node:http'
import { join } from 'node:path'
import { pipeline } from 'node:stream/promises'
import { safeName } from '../../formats/files'
import { HttpError } from './http'

/** Milliseconds. Anything older was left by a host that was killed, or has long been copied or given up. */
const keepFor = 24 * 60 * 60 * 1000

const remove = (folder: string) => rm(folder, { recursive: true, force: true })

/** Files sent from a browser. They wait here, each in a folder of its own, until `datasets.add` keeps a copy. */
export class Uploads {
  private readonly own = new Set<string>()

  constructor(
    private readonly root: string,
    private readonly limitBytes: number,
  ) {}

  /** Streams the request's body to disk and returns its path. An upload that breaks off leaves nothing. */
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

  /** Other hosts may share the folder, so only age tells that an upload is nobody's. */
  async removeStale(): Promise<void> {
    for (const name of await readdir(this.root).catch(() => [])) {
      if (!name.startsWith('upload-')) continue
      const folder = join(this.root, name)
      const status = await stat(folder).catch(() => null)
      if (status && Date.now() - status.mtimeMs > keepFor) await remove(folder)
    }
  }

  async close(): Promise<void> {
    await Promise.all([...this.own].map(remove))
  }

  private async *limited(request: IncomingMessage): AsyncGenerator<Buffer> {
    let bytes = 0
    // The request must outlive a refusal, or the reason could not be sent.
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
