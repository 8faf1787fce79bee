/** Reads the pictures that a user's environment gives as paths, data: URLs or bytes. */
import { resolve } from 'node:path'
import { WhetstoneError } from '../contract/errors'
import { Picture } from '../contract/picture'
import {
  BadPicture,
  bytesOfPicture,
  isDataUrl,
  pictureFromBytes,
  pictureFromDataUrl,
  pictureFromFile,
} from '../formats/picture-file'
import { MAX_PICTURES } from './environment'

const HINT = 'Give `pictures` as a list of paths, data: URLs or bytes. docs/environments.md has the interface.'
const refuse = (fault: string, hint = HINT) =>
  new WhetstoneError('environment_failed', `The environment ${fault}`, hint)

const hasFields = (value: unknown): value is Record<string, unknown> => typeof value === 'object' && value !== null

/** A file is copied into the home, since an environment may write its next picture over it. */
async function readPicture(given: unknown, folder: string): Promise<Picture> {
  if (given instanceof Uint8Array || given instanceof ArrayBuffer) return pictureFromBytes(new Uint8Array(given))
  if (typeof given === 'string') {
    if (isDataUrl(given)) return pictureFromDataUrl(given)
    const file = await pictureFromFile(resolve(folder, given))
    return pictureFromBytes(await bytesOfPicture(file), file.name)
  }
  const known = Picture.safeParse(given).data
  if (!known) throw refuse('gave a picture that is not a path, a data: URL or bytes.')
  return known
}

async function readPicturesOf(holder: unknown, folder: string): Promise<unknown> {
  if (!hasFields(holder) || holder.pictures === undefined) return holder
  const given = holder.pictures
  if (!Array.isArray(given)) throw refuse('gave `pictures` that are not a list.')
  const count = given.filter((each) => !Picture.safeParse(each).success).length
  if (count > MAX_PICTURES)
    throw refuse(`gave ${count} pictures at once, and the limit is ${MAX_PICTURES}.`, 'Give fewer.')
  const pictures: Picture[] = []
  for (const each of given) pictures.push(await readPicture(each, folder))
  return { ...holder, pictures }
}

/**
 * Takes what `reset` or `step` returned, which has not been validated yet. A relative path starts from `folder`. The
 * pictures of a task have been read already, and stay as they are.
 */
export async function withPicturesRead<Result>(result: Result, folder: string): Promise<Result> {
  if (!hasFields(result)) return result
  const { pictures, messages } = result
  if (Array.isArray(pictures) && pictures.length > 0 && messages !== undefined)
    throw refuse('gave `pictures` beside `messages`.', 'Put them in the `pictures` of the message that shows them.')
  try {
    const read = (await readPicturesOf(result, folder)) as Result
    if (!Array.isArray(messages)) return read
    return { ...read, messages: await Promise.all(messages.map((message) => readPicturesOf(message, folder))) }
  } catch (error) {
    throw error instanceof BadPicture
      ? refuse(`gave a picture that cannot be used. ${error.reason}`, error.hint)
      : error
  }
}
