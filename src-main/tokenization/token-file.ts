/**
 * Tokenized examples on disk, so that training reads any of them without holding the rest in memory. All numbers are
 * little-endian.
 *
 *   header    "WHETTOKS", version (u32), count (u32)
 *   examples  for each: its tokens (i32), then one byte for each token, 1 when it is trained
 *   index     for each: its length in tokens (u32), then 1 when it is unwanted (u8). It comes last
 *             so that the file can be written as a stream.
 */
import { closeSync, createWriteStream, fstatSync, openSync, readSync } from 'node:fs'
import { open } from 'node:fs/promises'
import { pipeline } from 'node:stream/promises'
import { WhetstoneError } from '../contract/errors'
import { writeAtomically } from '../formats/atomic'
import type { TopTokens } from '../formats/top-tokens'

export interface Example {
  tokens: Int32Array
  /** The loss mask: 1 where the token is a target, predicted from the tokens before it. The first token never is. */
  trained: Uint8Array
  /** True for a reply that is rejected, or labelled as bad. */
  unwanted?: boolean
  /** In distillation, the teacher's distribution at each trained token. A token file does not hold it. */
  teacher?: TopTokens
  /** Set for a training step that leaves out some of its pictures' tokens. A token file does not hold it. */
  dropout?: PictureDropout
}

/** `share` is the part of each tile that is left out. All the examples of a step have the same values. */
export interface PictureDropout {
  share: number
  seed: number
  step: number
}

/** A file of examples that is open for reading. */
export type Examples = Pick<TokenFile, 'count' | 'length' | 'read'> & Disposable

const magic = 'WHETTOKS'
const version = 1
const headerBytes = 16
const bytesPerToken = 5
const bytesPerIndexEntry = 5

function encodeHeader(count: number): Buffer {
  const header = Buffer.alloc(headerBytes)
  header.write(magic, 'latin1')
  header.writeUInt32LE(version, 8)
  header.writeUInt32LE(count, 12)
  return header
}

function encodeExample({ tokens, trained }: Example): Buffer {
  if (trained.length !== tokens.length || trained[0] !== 0) {
    throw new RangeError('An example needs one flag for each token, and a first token that is not trained.')
  }
  const bytes = Buffer.alloc(tokens.length * bytesPerToken)
  tokens.forEach((token, position) => bytes.writeInt32LE(token, position * 4))
  bytes.set(trained, tokens.length * 4)
  return bytes
}

/** Writes a token file atomically, and returns how many examples it holds. */
export function writeTokenFile(path: string, examples: Iterable<Example> | AsyncIterable<Example>): Promise<number> {
  return writeAtomically(path, async (temporary) => {
    const lengths: number[] = []
    const unwanted: boolean[] = []
    await pipeline(async function* () {
      yield encodeHeader(0)
      for await (const example of examples) {
        lengths.push(example.tokens.length)
        unwanted.push(example.unwanted === true)
        yield encodeExample(example)
      }
      const index = Buffer.alloc(lengths.length * bytesPerIndexEntry)
      lengths.forEach((length, position) => {
        const end = index.writeUInt32LE(length, position * bytesPerIndexEntry)
        index[end] = Number(unwanted[position])
      })
      yield index
    }, createWriteStream(temporary))

    const file = await open(temporary, 'r+')
    try {
      await file.write(encodeHeader(lengths.length), 0, headerBytes, 0)
    } finally {
      await file.close()
    }
    return lengths.length
  })
}

function damaged(path: string): WhetstoneError {
  return new WhetstoneError(
    'unreadable_file',
    `The token file ${path} is cut off or damaged.`,
    'Start a new run from the same data.',
  )
}

function readExactly(descriptor: number, path: string, position: number, length: number): Buffer {
  const bytes = Buffer.alloc(length)
  if (readSync(descriptor, bytes, 0, length, position) !== length) throw damaged(path)
  return bytes
}

/** Reads and checks the index. `starts` has the number of tokens before each example, followed by the total. */
function readIndex(descriptor: number, path: string): { starts: Float64Array; unwanted: Uint8Array } {
  const header = readExactly(descriptor, path, 0, headerBytes)
  if (header.toString('latin1', 0, magic.length) !== magic) throw damaged(path)
  if (header.readUInt32LE(8) !== version) {
    throw new WhetstoneError(
      'unreadable_file',
      `The token file ${path} was written by a newer Whetstone.`,
      'Update Whetstone, or start a new run from the same data.',
    )
  }

  const count = header.readUInt32LE(12)
  const indexOffset = fstatSync(descriptor).size - count * bytesPerIndexEntry
  if (indexOffset < headerBytes) throw damaged(path)
  const index = readExactly(descriptor, path, indexOffset, count * bytesPerIndexEntry)
  const starts = new Float64Array(count + 1)
  for (let position = 0; position < count; position++) {
    starts[position + 1] = starts[position]! + index.readUInt32LE(position * bytesPerIndexEntry)
  }
  if (headerBytes + starts[count]! * bytesPerToken !== indexOffset) throw damaged(path)
  return { starts, unwanted: new Uint8Array(count).map((_, position) => index[position * bytesPerIndexEntry + 4]!) }
}

export class TokenFile implements Disposable {
  private constructor(
    readonly path: string,
    private descriptor: number | undefined,
    private readonly starts: Float64Array,
    private readonly unwanted: Uint8Array,
  ) {}

  static open(path: string): TokenFile {
    const descriptor = openSync(path, 'r')
    try {
      const { starts, unwanted } = readIndex(descriptor, path)
      return new TokenFile(path, descriptor, starts, unwanted)
    } catch (error) {
      closeSync(descriptor)
      throw error
    }
  }

  get count(): number {
    return this.starts.length - 1
  }

  /** The length of an example in tokens. It comes from the index, with no disk read. */
  length(index: number): number {
    const length = this.starts[index + 1]! - this.starts[index]!
    if (Number.isNaN(length)) throw new RangeError(`There is no example ${index} among ${this.count}.`)
    return length
  }

  read(index: number): Example {
    if (this.descriptor === undefined) throw new Error('The token file is closed.')
    const length = this.length(index)
    const offset = headerBytes + this.starts[index]! * bytesPerToken
    const bytes = readExactly(this.descriptor, this.path, offset, length * bytesPerToken)
    const tokens = new Int32Array(length)
    for (let position = 0; position < length; position++) tokens[position] = bytes.readInt32LE(position * 4)
    const trained = new Uint8Array(bytes.subarray(length * 4))
    return this.unwanted[index] ? { tokens, trained, unwanted: true } : { tokens, trained }
  }

  [Symbol.dispose](): void {
    if (this.descriptor !== undefined) closeSync(this.descriptor)
    this.descriptor = undefined
  }
}
