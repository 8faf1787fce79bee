/** Carries the pictures of tasks and episodes between ranks, which need not share any files. */
import { join } from 'node:path'
import { Picture } from '../../contract/picture'
import { bytesOfPicture, keepPicture } from '../../formats/picture-file'
import type { Home } from '../../runtime/home'

/** A value as JSON, and in base64 the file of each of its pictures that the other side does not have. */
interface Parcel {
  json: string
  files: string[]
}

const picturesAt = (key: string, value: unknown) =>
  key === 'pictures' ? Picture.array().safeParse(value).data : undefined

/** One side of one exchange. Parcels must be unpacked in the order in which they were packed. */
export class PicturePost {
  /** The pictures that both sides have, each with its path on this one. */
  private readonly paths = new Map<string, string>()
  private readonly folder: string
  private queue: Promise<unknown> = Promise.resolve()

  constructor(home: Pick<Home, 'pictures'>) {
    this.folder = join(home.pictures, 'files')
  }

  async pack(content: unknown): Promise<Parcel> {
    const pictures: Picture[] = []
    const json = JSON.stringify(content, (key, value: unknown) => {
      pictures.push(...(picturesAt(key, value) ?? []))
      return value
    })
    const files: string[] = []
    for (const picture of pictures) {
      if (this.paths.has(picture.sha256)) continue
      files.push((await bytesOfPicture(picture, this.folder)).toString('base64'))
      this.paths.set(picture.sha256, picture.path)
    }
    return { json, files }
  }

  async unpack<Content>(parcel: unknown): Promise<Content> {
    const { json, files } = parcel as Parcel
    for (const file of files) {
      const { sha256, path } = await keepPicture(Buffer.from(file, 'base64'), this.folder)
      this.paths.set(sha256, path)
    }
    const here = (picture: Picture) => ({ ...picture, path: this.paths.get(picture.sha256)! })
    return JSON.parse(json, (key, value: unknown) => picturesAt(key, value)?.map(here) ?? value) as Content
  }

  /** Queues work for a callback that cannot wait for it. `during` reports a failure. */
  later(work: () => Promise<unknown>): void {
    this.queue = this.queue.then(work)
    this.queue.catch(() => {})
  }

  /** Waits for `exchange`, and then for the work that it queued. */
  async during(exchange: Promise<unknown>): Promise<void> {
    await exchange.finally(() => this.queue)
  }
}
