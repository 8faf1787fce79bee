/** GGUF, llama.cpp's file format for models and adapters. */
import { WhetstoneError } from '../contract/errors'
import { readRange, sizeOfFile } from './files'
import { decodeEntry, type Entry, type GgufTensor, type Header, NeedsMoreBytes, parseHeader } from './gguf-header'
import type { GgufValue } from './gguf-values'
import { encodeEntry } from './gguf-writer'

export { type TensorToWrite, writeGguf } from './gguf-writer'
export type { GgufTensor, GgufValue }

/** The header of a GGUF file. A getter gives `undefined` for an absent key, and refuses a value of another type. */
export class Gguf {
  readonly tensors: Map<string, GgufTensor>
  private readonly entries: Map<string, Entry>

  constructor(
    readonly path: string,
    header: Header,
  ) {
    this.tensors = header.tensors
    this.entries = header.entries
  }

  keys(): string[] {
    return [...this.entries.keys()]
  }

  has(key: string): boolean {
    return this.entries.has(key)
  }

  /** This header with some keys replaced, or removed by `undefined`, and perhaps other tensors. No file is changed. */
  edited(changes: Record<string, GgufValue | undefined>, tensors = [...this.tensors.values()]): Gguf {
    const entries = new Map(this.entries)
    for (const [key, value] of Object.entries(changes)) {
      if (value) entries.set(key, encodeEntry(value))
      else entries.delete(key)
    }
    return new Gguf(this.path, { entries, tensors: new Map(tensors.map((tensor) => [tensor.name, tensor])) })
  }

  /** The value with its stored type, ready for `writeGguf`. It is decoded anew on each call. */
  value(key: string): GgufValue | undefined {
    const entry = this.entries.get(key)
    return entry && decodeEntry(entry)
  }

  /** Every key and its value, ready for `writeGguf`. */
  metadata(): Record<string, GgufValue> {
    return Object.fromEntries([...this.entries].map(([key, entry]) => [key, decodeEntry(entry)]))
  }

  /** The number of items in an array, without decoding them. */
  length(key: string): number | undefined {
    return this.entries.get(key)?.count ?? undefined
  }

  string(key: string) {
    return this.expect(key, 'a string') as string | undefined
  }

  number(key: string) {
    return this.expect(key, 'a number') as number | undefined
  }

  boolean(key: string) {
    return this.expect(key, 'a boolean') as boolean | undefined
  }

  strings(key: string) {
    return this.expect(key, 'a list of strings') as string[] | undefined
  }

  numbers(key: string) {
    return this.expect(key, 'a list of numbers') as number[] | undefined
  }

  private expect(key: string, wanted: string): unknown {
    const entry = this.entries.get(key)
    if (!entry) return undefined
    const item = entry.type === 'string' ? 'string' : entry.type === 'bool' ? 'boolean' : 'number'
    const found = entry.count === null ? `a ${item}` : `a list of ${item}s`
    if (found === wanted) return decodeEntry(entry).value
    const message = `In ${this.path}, "${key}" is ${found} where Whetstone expects ${wanted}.`
    throw new WhetstoneError('bad_model', message, 'Use another GGUF file of this model.')
  }
}

/** Reads the header only, and checks that the file is not truncated. */
export async function readGguf(path: string): Promise<Gguf> {
  const gguf = await readGgufPart(path)
  const parts = gguf.number('split.count') ?? 1
  if (parts <= 1) return gguf
  throw new WhetstoneError(
    'unsupported_model',
    `${path} is one part of a model that is split into ${parts} files.`,
    'Add its first part with `whetstone model add`, which joins them.',
  )
}

/** Like `readGguf`, but it also accepts one part of a split model. */
export async function readGgufPart(path: string): Promise<Gguf> {
  return readGgufFrom(path, await sizeOfFile(path), (bytes) => readRange(path, 0, bytes))
}

/** Reads the header of a file of `size` bytes, which may be remote. `readStart` fetches its first bytes. */
export async function readGgufFrom(
  path: string,
  size: number,
  readStart: (bytes: number) => Promise<Uint8Array>,
): Promise<Gguf> {
  // A header does not state its own length, so the read doubles in size until the header fits.
  for (let bytes = 2 ** 21; ; bytes *= 2) {
    const { buffer, byteOffset, byteLength } = await readStart(Math.min(bytes, size))
    try {
      return new Gguf(path, parseHeader(path, Buffer.from(buffer, byteOffset, byteLength), size))
    } catch (error) {
      if (!(error instanceof NeedsMoreBytes) || bytes >= size) throw error
    }
  }
}

/** A tensor's bytes, in a buffer of their own. */
export async function readTensor(gguf: Gguf, name: string): Promise<Uint8Array<ArrayBuffer>> {
  const tensor = gguf.tensors.get(name)
  if (!tensor) {
    throw new WhetstoneError('bad_model', `${gguf.path} has no tensor "${name}".`, 'Download or copy the file again.')
  }
  return readRange(gguf.path, tensor.offset, tensor.bytes)
}
