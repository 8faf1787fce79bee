import { open, stat } from 'node:fs/promises'
import { WhetstoneError } from '../contract/errors'

/** Node reads less than 2 GiB in one call. */
const MAX_TRANSFER_BYTES = 2 ** 30

const FETCH_AGAIN = 'Download or copy the file again.'

export function damaged(path: string, detail: string): WhetstoneError {
  return new WhetstoneError('bad_model', `${path} is damaged: ${detail}.`, FETCH_AGAIN)
}

/** The error for a truncated file. `needs`, its full size, is unknown when even the header is incomplete. */
export function cutOff(path: string, has: number, needs?: number): WhetstoneError {
  const detail = needs
    ? `it has ${has.toLocaleString('en-US')} of its ${needs.toLocaleString('en-US')} bytes`
    : 'it ends inside its header'
  return new WhetstoneError('bad_model', `${path} is cut off: ${detail}.`, FETCH_AGAIN)
}

/** The size of a regular, non-empty file. Anything else is refused, since reading a pipe could block for ever. */
export async function sizeOfFile(path: string): Promise<number> {
  const stats = await stat(path)
  if (!stats.isFile()) {
    const kind = stats.isDirectory() ? 'a folder' : 'not a plain file'
    throw new WhetstoneError('unreadable_file', `${path} is ${kind}.`, 'Name a file instead.')
  }
  if (stats.size === 0) throw new WhetstoneError('empty_file', `${path} is empty.`, FETCH_AGAIN)
  return stats.size
}

/** Reads exactly `bytes` bytes into a buffer of their own, which any typed array can view. */
export async function readRange(path: string, offset: number, bytes: number): Promise<Uint8Array<ArrayBuffer>> {
  const data = new Uint8Array(bytes)
  const file = await open(path)
  try {
    for (let done = 0; done < bytes;) {
      const { bytesRead } = await file.read(data, done, Math.min(bytes - done, MAX_TRANSFER_BYTES), offset + done)
      if (bytesRead === 0) {
        const hint = 'Wait until nothing is writing to it, then try again.'
        throw new WhetstoneError('unreadable_file', `${path} became shorter while it was being read.`, hint)
      }
      done += bytesRead
    }
    return data
  } finally {
    await file.close()
  }
}

/** Reads a range of a file as a series of pieces, so that a large tensor is never in memory whole. */
export async function* readPieces(path: string, offset: number, bytes: number, pieceBytes = 2 ** 23) {
  for (let done = 0; done < bytes; done += pieceBytes) {
    yield await readRange(path, offset + done, Math.min(pieceBytes, bytes - done))
  }
}

/** Makes a name into one valid path segment on every platform. A long name keeps its end, with the extension. */
export function safeName(name: string): string {
  const plain = name.replace(/[\p{Cc}<>:"|?*/\\]/gu, '_').replace(/[. ]+$/, '')
  // Sixty characters of four bytes each still fit a file system's 255 bytes.
  const short = [...plain].slice(-60).join('')
  return /^(con|prn|aux|nul|com\d|lpt\d)(\.|$)/i.test(short) ? `_${short}` : short || 'file'
}
