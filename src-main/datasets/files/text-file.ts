/** A file as a stream of text, unpacked if it is gzip. */
import { createReadStream } from 'node:fs'
import { extname } from 'node:path'
import { pipeline } from 'node:stream'
import { createGunzip } from 'node:zlib'
import { WhetstoneError } from '../../contract/errors'
import { limits } from '../limits'
import { decode } from './encoding'
import type { DataFile, ReadOptions, TextFile } from './format'

const CHUNK_BYTES = 256 * 1024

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

export async function openTextFile(file: DataFile, options: ReadOptions = {}): Promise<TextFile> {
  const { name } = file
  for await (const head of decode(name, bytesOf(file, { signal: options.signal }))) {
    if (head.trim() === '') continue
    const extension = extname(name.replace(/\.gz$/i, '')).toLowerCase()
    return {
      name,
      extension,
      head,
      isLarge: file.size > limits.rowCharacters / (isGzip(file) ? 20 : 1),
      chunks: () => decode(name, bytesOf(file, options), options.onNote),
    }
  }
  throw new WhetstoneError('empty_file', `${name} is empty.`, 'Check that it was saved, or choose another file.')
}
