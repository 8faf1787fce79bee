/**
 * The examples of a token file as a teacher has read them: with a reply where there was none, and with its distribution
 * at each trained token. The file grows a few examples at a time, so that a killed pass goes on. Numbers are
 * little-endian.
 *
 *   header    "WHETTEAC", version (u32), top k (u32), the count that the whole file has (u32)
 *   examples  for each: its tokens' count and its trained tokens' count (u32), its tokens (i32), the teacher's
 *             `TopTokens` (i32, then f32), a byte for each token that is 1 when it is trained, and the SHA-256 of all that
 */
import { createHash } from 'node:crypto'
import { closeSync, fstatSync, fsyncSync, ftruncateSync, openSync, readSync, writeFileSync } from 'node:fs'
import { WhetstoneError } from '../contract/errors'
import { emptyTopTokens, TOP_CLASSES, TOP_K, type TopTokens } from '../formats/top-tokens'
import { type Example, type Examples, TokenFile } from './token-file'

export type TaughtExample = Example & { teacher: TopTokens }

const MAGIC = 'WHETTEAC'
const VERSION = 1
const [HEADER_BYTES, SIZES_BYTES, HASH_BYTES] = [20, 8, 32]
const EXTENSION = '.teacher'

/** The path of the teacher's file that goes with a token file. */
export const teacherFileOf = (tokenFile: string) => tokenFile.replace(/\.tokens$/, EXTENSION)

/** The bytes that an example of `length` tokens takes, of which `places` are trained. */
export const taughtBytes = (length: number, places: number) =>
  SIZES_BYTES + 5 * length + 4 * (TOP_K + TOP_CLASSES) * places + HASH_BYTES

const bytesOf = ({ buffer, byteOffset, byteLength }: ArrayBufferView) => Buffer.from(buffer, byteOffset, byteLength)
const sha256 = (bytes: Buffer) => createHash('sha256').update(bytes).digest()
const headerFor = (count: number) => Buffer.concat([Buffer.from(MAGIC), bytesOf(Uint32Array.of(VERSION, TOP_K, count))])
const partsOf = ({ tokens, teacher, trained }: TaughtExample) =>
  [tokens, teacher.tokens, teacher.logProbabilities, trained].map(bytesOf)

function encode(example: TaughtExample): Buffer {
  const sizes = Uint32Array.of(example.tokens.length, example.teacher.tokens.length / TOP_K)
  const body = Buffer.concat([bytesOf(sizes), ...partsOf(example)])
  return Buffer.concat([body, sha256(body)])
}

/** Bytes past the end of the file read as zeros, which no header or hash matches. */
function readAt(descriptor: number, position: number, length: number): Buffer {
  const bytes = Buffer.alloc(length)
  readSync(descriptor, bytes, 0, length, position)
  return bytes
}

/** Lists the examples up to the first that is cut off or damaged. `starts` ends with the offset after the last. */
function scan(descriptor: number): { starts: number[]; lengths: number[] } {
  const { size } = fstatSync(descriptor)
  const [starts, lengths]: [number[], number[]] = [[HEADER_BYTES], []]
  for (let start = HEADER_BYTES; ; starts.push(start)) {
    const sizes = readAt(descriptor, start, SIZES_BYTES)
    const bytes = taughtBytes(sizes.readUInt32LE(0), sizes.readUInt32LE(4))
    if (start + bytes > size) break
    const record = readAt(descriptor, start, bytes)
    if (!sha256(record.subarray(0, -HASH_BYTES)).equals(record.subarray(-HASH_BYTES))) break
    lengths.push(sizes.readUInt32LE(0))
    start += bytes
  }
  return { starts, lengths }
}

/** Adds to a teacher's file. Whatever is damaged, or of another version, is dropped, and so is computed again. */
export class TeacherWriter implements Disposable {
  private constructor(
    private readonly descriptor: number,
    /** How many examples the file holds so far. */
    public length: number,
  ) {}

  /** `count` is how many examples the whole file has. An unfinished file is cut back to a multiple of `window`. */
  static open(path: string, count: number, window: number): TeacherWriter {
    closeSync(openSync(path, 'a'))
    // Windows cannot truncate a file through a descriptor that appends.
    const descriptor = openSync(path, 'r+')
    try {
      if (!readAt(descriptor, 0, HEADER_BYTES).equals(headerFor(count))) writeFileSync(path, headerFor(count))
      const { starts, lengths } = scan(descriptor)
      const kept = lengths.length >= count ? count : lengths.length - (lengths.length % window)
      ftruncateSync(descriptor, starts[kept])
      return new TeacherWriter(openSync(path, 'a'), kept)
    } finally {
      closeSync(descriptor)
    }
  }

  append(examples: readonly TaughtExample[]): void {
    for (const example of examples) writeFileSync(this.descriptor, encode(example))
    fsyncSync(this.descriptor)
    this.length += examples.length
  }

  [Symbol.dispose](): void {
    closeSync(this.descriptor)
  }
}

class TeacherFile implements Examples {
  private readonly descriptor: number
  private readonly index: ReturnType<typeof scan>

  constructor(path: string) {
    this.descriptor = openSync(path, 'r')
    this.index = scan(this.descriptor)
    if (readAt(this.descriptor, 0, HEADER_BYTES).equals(headerFor(this.count))) return
    closeSync(this.descriptor)
    const message = `The teacher's file ${path} is cut off, damaged or from a newer Whetstone.`
    throw new WhetstoneError('damaged_run', message, 'Restore it from a backup, or repeat the run.')
  }

  get count(): number {
    return this.index.lengths.length
  }

  length(index: number): number {
    return this.index.lengths[index]!
  }

  read(index: number): TaughtExample {
    const [start, end] = this.index.starts.slice(index, index + 2)
    const record = readAt(this.descriptor, start!, end! - start!)
    const [length, places] = [record.readUInt32LE(0), record.readUInt32LE(4)]
    const example = { tokens: new Int32Array(length), trained: new Uint8Array(length), teacher: emptyTopTokens(places) }
    let offset = SIZES_BYTES
    for (const part of partsOf(example)) offset += record.copy(part, 0, offset)
    return example
  }

  [Symbol.dispose](): void {
    closeSync(this.descriptor)
  }
}

/** Opens a token file, or a whole teacher's file, by its extension. */
export function openExamples(path: string): Examples {
  return path.endsWith(EXTENSION) ? new TeacherFile(path) : TokenFile.open(path)
}
