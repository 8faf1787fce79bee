/** Turns a file, bytes or a data: URL into a checked `Picture`. It loads sharp, so only workers may call it. */
import { createHash } from 'node:crypto'
import { existsSync } from 'node:fs'
import { mkdir, readFile, stat, writeFile } from 'node:fs/promises'
import { basename, dirname, join, resolve } from 'node:path'
import type { Sharp, SharpOptions } from 'sharp'
import { WhetstoneError } from '../contract/errors'
import { Picture } from '../contract/picture'
import { writeAtomically } from './atomic'
import { pathOfPicture, pictureFolder } from './picture-folder'
import { describeOther, pictureKindOf } from './picture-kinds'
import { quoted, RowProblem } from './row-problem'
import { sha256OfJson } from './sha256'

export const pictureLimits = { bytes: 200_000_000, pixels: 120_000_000 }

/** A picture that cannot be used. The message is `reason` followed by `hint`. */
export class BadPicture extends RowProblem {
  readonly reason: string

  constructor(
    name: string,
    reason: string,
    readonly hint: string,
  ) {
    // The end of a long path says more than its start.
    const shown = (name.length > 120 ? `…${name.slice(-120)}` : name).replace(/\p{Cc}+/gu, ' ')
    const sentence = `${shown ? `The picture "${shown}"` : 'The picture'} ${reason}.`
    super(`${sentence} ${hint}`)
    this.reason = sentence
  }
}

const SHRINK = 'Save a smaller copy.'
const hashOf = (bytes: Uint8Array) => createHash('sha256').update(bytes).digest('hex')

/** Cameras write many small flaws that every viewer passes over, so only an error or a missing end fails. */
async function decoderOf(bytes: Uint8Array, options?: SharpOptions): Promise<Sharp> {
  const { default: sharp } = await import('sharp')
  sharp.cache(false)
  return sharp(bytes, { failOn: 'error', limitInputPixels: false, autoOrient: true, ...options })
}

export function checkPictureBytes(count: number, name: string): void {
  if (count > pictureLimits.bytes)
    throw new BadPicture(name, `is over the limit of ${pictureLimits.bytes / 1e6} MB`, SHRINK)
}

const Facts = Picture.pick({ sha256: true, width: true, height: true })
type Facts = Pick<Picture, 'sha256' | 'width' | 'height'>

/** Reads the header, and then decodes the whole picture, since only that shows whether it has been cut off. */
async function examine(bytes: Uint8Array, name: string): Promise<Facts> {
  if (!pictureKindOf(bytes)) throw new BadPicture(name, ...describeOther(bytes))
  const damaged = () => Promise.reject(new BadPicture(name, 'is cut off or damaged', 'Copy or save it again.'))
  const decoder = await decoderOf(bytes)
  const { autoOrient, pages = 1 } = await decoder.metadata().catch(damaged)
  const { width, height } = autoOrient
  if (width * height > pictureLimits.pixels) {
    const reason = `has ${width} × ${height} pixels, and the limit is ${pictureLimits.pixels / 1e6} million`
    throw new BadPicture(name, reason, SHRINK)
  }
  if (pages > 1) throw new BadPicture(name, `has ${pages} pages or frames`, 'Save each as a picture of its own.')
  await decoder.resize(16, 16, { fit: 'fill' }).raw().toBuffer().catch(damaged)
  return { sha256: hashOf(bytes), width, height }
}

/** A dataset is read several times, by several processes. What was found of a sound picture is cached under `key`. */
async function remembered(key: string, find: () => Promise<Facts>): Promise<Facts> {
  const path = join(pictureFolder('features'), `${key}.json`)
  // An entry that is missing or half written is made again.
  const known = await readFile(path, 'utf8')
    .then((text) => Facts.parse(JSON.parse(text)))
    .catch(() => undefined)
  if (known) return known
  const facts = await find()
  await mkdir(dirname(path), { recursive: true })
  await writeFile(path, JSON.stringify(facts))
  return facts
}

/** Checks a file, and leaves it where it is. `name` is what the person called it. Throws a `BadPicture`. */
export async function pictureFromFile(given: string, name = basename(given)): Promise<Picture> {
  const path = resolve(given)
  const unreadable = ({ code }: NodeJS.ErrnoException) =>
    Promise.reject(
      code === 'EACCES' || code === 'EPERM' || code === 'EIO'
        ? new BadPicture(name, 'cannot be opened', 'Check that you may read it.')
        : new BadPicture(name, 'is missing', 'Check its path.'),
    )
  const status = await stat(path).catch(unreadable)
  if (!status.isFile()) throw new BadPicture(name, 'is not an ordinary file', 'Check its path.')
  checkPictureBytes(status.size, name)
  const key = sha256OfJson([path, status.size, status.mtimeMs, status.ctimeMs, status.ino])
  return { ...(await remembered(key, async () => examine(await readFile(path).catch(unreadable), name))), path, name }
}

/** Stores the bytes of a checked picture in a home's `files` folder, under their hash. It needs no sharp. */
export async function keepPicture(bytes: Uint8Array, files: string): Promise<Pick<Picture, 'sha256' | 'path'>> {
  const sha256 = hashOf(bytes)
  const path = join(files, `${sha256}.${pictureKindOf(bytes)}`)
  if (!existsSync(path)) await writeAtomically(path, (temporary) => writeFile(temporary, bytes))
  return { sha256, path }
}

/** Checks bytes, and keeps a copy of them in the home. Throws a `BadPicture`. */
export async function pictureFromBytes(bytes: Uint8Array, name?: string): Promise<Picture> {
  checkPictureBytes(bytes.length, name ?? '')
  const facts = await remembered(hashOf(bytes), () => examine(bytes, name ?? ''))
  return { ...facts, ...(await keepPicture(bytes, pictureFolder('files'))), ...(name && { name }) }
}

export const isDataUrl = (text: string) => /^data:[^,]{0,200},/i.test(text)

/** The media type in the URL counts for nothing, as with a file's name. Throws a `BadPicture`. */
export async function pictureFromDataUrl(url: string, name?: string): Promise<Picture> {
  const start = /^data:[^,]{0,200};base64,/i.exec(url)?.[0].length
  if (start === undefined)
    throw new BadPicture(name ?? '', 'is not a data: URL in base64', 'Write it as data:image/png;base64,…')
  return pictureFromBytes(Buffer.from(url.slice(start), 'base64'), name)
}

/** The bytes of a picture that was checked earlier. It fails if the file has gone or changed since. */
export async function bytesOfPicture(picture: Picture, files?: string): Promise<Buffer> {
  const path = pathOfPicture(picture, files)
  const status = await stat(path).catch(() => undefined)
  const bytes = status?.isFile() && status.size <= pictureLimits.bytes ? await readFile(path) : undefined
  if (bytes && hashOf(bytes) === picture.sha256 && pictureKindOf(bytes)) return bytes
  const fate = `has ${status ? 'changed' : 'been moved or deleted'} since it was read.`
  // A copy in the home is named by a hash, which means nothing to the person.
  if (/^[\da-f]{64}(\.\w+)?$/.test(basename(path))) {
    const copy = `Whetstone's copy of ${picture.name ? `the picture ${quoted(picture.name)}` : 'a picture'}`
    throw new WhetstoneError('not_found', `${copy} ${fate}`, 'Give the picture, or the data that held it, again.')
  }
  const message = `The picture ${path} ${fate}`
  throw new WhetstoneError('not_found', message, 'Put it back as it was, or start again with the data as it is now.')
}

/** Opens a checked picture in sharp, turned the right way up. */
export const openPicture = async (picture: Picture, options?: SharpOptions) =>
  decoderOf(await bytesOfPicture(picture), options)

/** A data: URL of a WebP copy whose longest edge is at most `size`. */
export async function thumbnailOf(picture: Picture, size: number): Promise<string> {
  const decoder = (await openPicture(picture)).resize(size, size, { fit: 'inside', withoutEnlargement: true })
  return `data:image/webp;base64,${(await decoder.webp({ effort: 0 }).toBuffer()).toString('base64')}`
}

/** Reads a picture that a person gave on its own, for which a problem is a failure. `keep` copies a file to the home. */
export async function addPicture(given: { path: string; name?: string | undefined; keep?: boolean | undefined }) {
  try {
    if (isDataUrl(given.path)) return await pictureFromDataUrl(given.path, given.name)
    const picture = await pictureFromFile(given.path, given.name)
    return given.keep ? await pictureFromBytes(await bytesOfPicture(picture), picture.name) : picture
  } catch (error) {
    throw error instanceof BadPicture ? new WhetstoneError('unreadable_file', error.reason, error.hint) : error
  }
}
