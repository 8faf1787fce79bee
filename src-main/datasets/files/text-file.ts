/** A file as a stream of text, unpacked if it is gzip. */
import { createReadStream } from 'node:fs'
import { extname } from 'node:path'
import { pipeline } from 'node:stream'
import { createGunzip } from 'node:zlib'
import { WhetstoneError } from '../../contract/errors'
import { decodeChunks, SAVE_AS_UTF8 } from '../../formats/text'
import { limits } from '../limits'
import type { DataFile, ReadOptions, TextFile } from './format'
import { CHOOSE_FILE_HINT } from './formats'
import { checkWesternText } from './garbled'
import { refuseOtherFile } from './other-files'

const CHUNK_BYTES = 256 * 1024
const HEAD_CHARACTERS = 64 * 1024

const isGzip = ({ start }: Pick<DataFile, 'start'>) => start.startsWith('\x1f\x8b')

async function* bytesOf(
  { path, name, size, start }: DataFile,
  { signal, onBytes }: ReadOptions,
): AsyncGenerator<Buffer> {
  const stream = createReadStream(path, { highWaterMark: CHUNK_BYTES })
  const unpacked = isGzip({ start }) ? pipeline(stream, createGunzip({ chunkSize: CHUNK_BYTES }), () => {}) : stream
  try {
    for await (const bytes of unpacked as AsyncIterable<Buffer>) {
      signal?.throwIfAborted()
      yield bytes
      onBytes?.(stream.bytesRead, size)
    }
  } catch (error) {
    if (!String((error as NodeJS.ErrnoException).code).startsWith('Z_')) throw error
    throw new WhetstoneError(
      'unreadable_file',
      `${name} is cut off or damaged, and cannot be unpacked.`,
      'Download or compress it again.',
    )
  }
}

/** Yields the text with each line ending as `\n`, whichever system saved it. */
async function* textOf(file: DataFile, options: ReadOptions): AsyncGenerator<string> {
  let [carried, isGuess] = ['', false]
  const onEncoding = (encoding: string) => (isGuess = !encoding.startsWith('utf'))
  for await (const chunk of decodeChunks(file.name, bytesOf(file, options), onEncoding)) {
    if (isGuess) {
      isGuess = false
      const note = checkWesternText(file.name, chunk)
      options.onNote?.(note)
    }
    // A chunk may end between the two characters of a Windows line ending.
    const text = carried + chunk
    carried = text.endsWith('\r') ? '\r' : ''
    yield text.slice(0, text.length - carried.length).replace(/\r\n?/g, '\n')
  }
  if (carried) yield '\n'
}

/** Returns the start of the text, and whether that is all of it. */
async function readHead(file: DataFile, signal: AbortSignal | undefined): Promise<{ head: string; isWhole: boolean }> {
  let hasZeros = false
  for await (const bytes of bytesOf(file, { signal })) {
    refuseOtherFile(file, bytes)
    hasZeros = bytes.subarray(0, 1024).includes(0)
    break
  }
  const notText = new WhetstoneError('unreadable_file', `${file.name} is not a text file.`, CHOOSE_FILE_HINT)
  let head = ''
  try {
    for await (const chunk of textOf(file, { signal })) {
      const isEnough = head.trimStart().length >= HEAD_CHARACTERS || head.length > limits.rowCharacters
      if (isEnough && chunk !== '') return { head, isWhole: false }
      head += chunk
      // Fixed-width exports pad their text with zero bytes, but unlike binary files have no other control codes.
      const start = head.slice(0, 1024)
      if (start.includes('\0') && /[^\0\t\n -\uffff]|^\0/.test(start)) throw notText
    }
  } catch (error) {
    throw hasZeros && error instanceof WhetstoneError && error.hint === SAVE_AS_UTF8 ? notText : error
  }
  return { head, isWhole: true }
}

export async function openTextFile(file: DataFile, options: ReadOptions = {}): Promise<TextFile> {
  const { name } = file
  const { head, isWhole } = await readHead(file, options.signal)
  if (head.trim() === '')
    throw new WhetstoneError('empty_file', `${name} is empty.`, 'Check that it was saved, or choose another file.')
  return {
    name,
    extension: extname(name.replace(/\.gz$/i, '')).toLowerCase(),
    head,
    isWhole,
    isLarge: file.size > limits.rowCharacters / (isGzip(file) ? 20 : 1),
    chunks: () => textOf(file, options),
  }
}
