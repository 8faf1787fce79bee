/** What the GGUF reader and writer share. The format: https://github.com/ggml-org/ggml/blob/master/docs/gguf.md */

export const MAGIC = 'GGUF'
export const DEFAULT_ALIGNMENT = 32

/** The types of metadata values. A type's position is its id in the file. */
export const valueTypes = [
  'u8',
  'i8',
  'u16',
  'i16',
  'u32',
  'i32',
  'f32',
  'bool',
  'string',
  'array',
  'u64',
  'i64',
  'f64',
] as const

export type NumberType = Exclude<(typeof valueTypes)[number], 'bool' | 'string' | 'array'>

export type GgufValue =
  | { type: 'string'; value: string | readonly string[] }
  | { type: 'bool'; value: boolean | readonly boolean[] }
  | { type: NumberType; value: number | readonly number[] }

interface Codec {
  bytes: number
  read: (from: Buffer, at: number) => number
  write: (to: Buffer, value: number) => void
}

/** Booleans are 0 or 1 here. 64-bit integers are exact up to 2^53. */
export const codecs: Record<NumberType | 'bool', Codec> = {
  bool: { bytes: 1, read: (from, at) => from.readUInt8(at), write: (to, value) => to.writeUInt8(value) },
  u8: { bytes: 1, read: (from, at) => from.readUInt8(at), write: (to, value) => to.writeUInt8(value) },
  i8: { bytes: 1, read: (from, at) => from.readInt8(at), write: (to, value) => to.writeInt8(value) },
  u16: { bytes: 2, read: (from, at) => from.readUInt16LE(at), write: (to, value) => to.writeUInt16LE(value) },
  i16: { bytes: 2, read: (from, at) => from.readInt16LE(at), write: (to, value) => to.writeInt16LE(value) },
  u32: { bytes: 4, read: (from, at) => from.readUInt32LE(at), write: (to, value) => to.writeUInt32LE(value) },
  i32: { bytes: 4, read: (from, at) => from.readInt32LE(at), write: (to, value) => to.writeInt32LE(value) },
  f32: { bytes: 4, read: (from, at) => from.readFloatLE(at), write: (to, value) => to.writeFloatLE(value) },
  f64: { bytes: 8, read: (from, at) => from.readDoubleLE(at), write: (to, value) => to.writeDoubleLE(value) },
  u64: {
    bytes: 8,
    read: (from, at) => from.readUInt32LE(at) + from.readUInt32LE(at + 4) * 2 ** 32,
    write: (to, value) => to.writeBigUInt64LE(BigInt(value)),
  },
  i64: {
    bytes: 8,
    read: (from, at) => Number(from.readBigInt64LE(at)),
    write: (to, value) => to.writeBigInt64LE(BigInt(value)),
  },
}

export function alignUp(offset: number, alignment: number): number {
  return Math.ceil(offset / alignment) * alignment
}
