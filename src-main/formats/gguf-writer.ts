import { open } from 'node:fs/promises'
import { byteSize } from './ggml-types'
import type { Entry } from './gguf-header'
import { alignUp, codecs, DEFAULT_ALIGNMENT, type GgufValue, MAGIC, valueTypes } from './gguf-values'

const VERSION = 3

export interface TensorToWrite {
  name: string
  type: number
  /** In ggml's order: the fastest-changing dimension comes first. */
  shape: readonly number[]
  /** Called once, when the tensor is about to be written. A large tensor can be returned in chunks. */
  data: () => Uint8Array | Promise<Uint8Array> | AsyncIterable<Uint8Array>
}

function encodeNumber(type: keyof typeof codecs, value: number): Buffer {
  const encoded = Buffer.allocUnsafe(codecs[type].bytes)
  codecs[type].write(encoded, value)
  return encoded
}

function encodeString(text: string): Buffer {
  const bytes = Buffer.byteLength(text)
  const encoded = Buffer.allocUnsafe(8 + bytes)
  codecs.u64.write(encoded, bytes)
  encoded.write(text, 8)
  return encoded
}

export function encodeEntry({ type, value }: GgufValue): Entry {
  const item = (one: string | number | boolean) =>
    type === 'string' ? encodeString(String(one)) : encodeNumber(type, Number(one))
  if (typeof value !== 'object') return { type, count: null, encoded: item(value) }
  return { type, count: value.length, encoded: Buffer.concat(value.map(item)) }
}

function encodeValue(value: GgufValue): Buffer {
  const tag = (name: (typeof valueTypes)[number]) => encodeNumber('u32', valueTypes.indexOf(name))
  const { type, count, encoded } = encodeEntry(value)
  return Buffer.concat(
    count === null ? [tag(type), encoded] : [tag('array'), tag(type), encodeNumber('u64', count), encoded],
  )
}

function encodeHeader(metadata: Record<string, GgufValue>, tensors: readonly TensorToWrite[], alignment: number) {
  const entries = Object.entries(metadata)
  const parts: Buffer[] = [Buffer.from(MAGIC), encodeNumber('u32', VERSION)]
  parts.push(encodeNumber('u64', tensors.length), encodeNumber('u64', entries.length))
  for (const [key, value] of entries) parts.push(encodeString(key), encodeValue(value))
  let offset = 0
  for (const { name, type, shape } of tensors) {
    parts.push(encodeString(name), encodeNumber('u32', shape.length))
    parts.push(...shape.map((length) => encodeNumber('u64', length)))
    parts.push(encodeNumber('u32', type), encodeNumber('u64', offset))
    offset = alignUp(offset + byteSize(type, shape), alignment)
  }
  return Buffer.concat(parts)
}

/** Writes a GGUF file, holding one tensor at a time. Wrap it in `writeAtomically` to get a whole file or none. */
export async function writeGguf(
  path: string,
  metadata: Record<string, GgufValue>,
  tensors: readonly TensorToWrite[],
): Promise<void> {
  const alignment = Number(metadata['general.alignment']?.value ?? DEFAULT_ALIGNMENT)
  const header = encodeHeader(metadata, tensors, alignment)
  const file = await open(path, 'w')
  try {
    // On an open file, `writeFile` continues from the current position and retries partial writes.
    const pad = (written: number) => file.writeFile(new Uint8Array(alignUp(written, alignment) - written))
    await file.writeFile(header)
    await pad(header.length)
    for (const { name, type, shape, data } of tensors) {
      const source = await data()
      let written = 0
      for await (const piece of Symbol.asyncIterator in source ? source : [source]) {
        await file.writeFile(piece)
        written += piece.byteLength
      }
      const expected = byteSize(type, shape)
      if (written !== expected) throw new RangeError(`The tensor "${name}" has ${written} bytes, not ${expected}.`)
      await pad(written)
    }
  } finally {
    await file.close()
  }
}
