/** Reads hyperslabs (rectangular slices) from arrays that are stored uncompressed, with any strides. */
import { readSync } from 'node:fs'
import { halfTable } from '../floats'
import { elementCount } from '../ggml-types'
import { type NumberType, unreadable } from './array-file'

export const bytesOf = (type: NumberType) => Number(type[1])

const readers: Record<NumberType, (view: DataView, at: number, little: boolean) => number> = {
  i1: (view, at) => view.getInt8(at),
  u1: (view, at) => view.getUint8(at),
  i2: (view, at, little) => view.getInt16(at, little),
  u2: (view, at, little) => view.getUint16(at, little),
  i4: (view, at, little) => view.getInt32(at, little),
  u4: (view, at, little) => view.getUint32(at, little),
  i8: (view, at, little) => Number(view.getBigInt64(at, little)),
  u8: (view, at, little) => Number(view.getBigUint64(at, little)),
  f2: (view, at, little) => halfTable()[view.getUint16(at, little)]!,
  f4: (view, at, little) => view.getFloat32(at, little),
  f8: (view, at, little) => view.getFloat64(at, little),
}

export const isNumberType = (name: string): name is NumberType => Object.hasOwn(readers, name)

export function decodeNumbers(bytes: Uint8Array, type: NumberType, little: boolean): Float64Array {
  const [view, read, size] = [new DataView(bytes.buffer, bytes.byteOffset, bytes.length), readers[type], bytesOf(type)]
  const values = new Float64Array(bytes.length / size)
  for (let index = 0; index < values.length; index++) values[index] = read(view, index * size, little)
  return values
}

/** The row-major strides of `shape`, for elements of `size` bytes. */
export function stridesOf(shape: readonly number[], size = 1): number[] {
  return shape.map((_, axis) => size * elementCount(shape.slice(axis + 1)))
}

export interface OpenFile {
  path: string
  descriptor: number
  size: number
}

export function readBytes({ path, descriptor }: Omit<OpenFile, 'size'>, position: number, length: number): Buffer {
  const bytes = Buffer.allocUnsafeSlow(length)
  for (let done = 0; done < length;) {
    const read = readSync(descriptor, bytes, done, Math.min(length - done, 2 ** 30), position + done)
    if (read === 0)
      throw unreadable(path, 'became shorter while it was being read', 'Wait until nothing is writing to it.')
    done += read
  }
  return bytes
}

/** `offset` and `strides` are in bytes. */
export interface RawLayout {
  offset: number
  strides: number[]
  type: NumberType
  little: boolean
}

/** One read of this many bytes costs little more than a read of one value. */
const CHEAP_BYTES = 2 ** 16

/**
 * Reads `count` values along each axis from `start`, in row-major order. A span of the file is read at once if it is
 * small or at least half wanted. Otherwise it is split along the axis with the largest stride.
 */
export function readBox(
  file: OpenFile,
  { offset, strides, type, little }: RawLayout,
  start: number[],
  count: number[],
) {
  const values = new Float64Array(elementCount(count))
  const [read, size, steps] = [readers[type], bytesOf(type), stridesOf(count)]
  const slowestFirst = count
    .map((length, axis) => ({ length, stride: strides[axis]!, step: steps[axis]! }))
    .filter(({ length }) => length > 1)
    .sort((one, other) => other.stride - one.stride)
  const axes = slowestFirst.length > 0 ? slowestFirst : [{ length: 1, stride: 0, step: 0 }]

  function copy(view: DataView, level: number, from: number, to: number): void {
    const { length, stride, step } = axes[level]!
    if (level < axes.length - 1)
      for (let at = 0; at < length; at++) copy(view, level + 1, from + at * stride, to + at * step)
    else for (let at = 0; at < length; at++) values[to + at * step] = read(view, from + at * stride, little)
  }

  function fetch(level: number, from: number, to: number): void {
    if (level === axes.length) return void values.set(decodeNumbers(readBytes(file, from, size), type, little), to)
    const rest = axes.slice(level)
    const span = rest.reduce((total, { length, stride }) => total + (length - 1) * stride, size)
    if (span <= Math.max(CHEAP_BYTES, 2 * size * elementCount(rest.map(({ length }) => length)))) {
      return copy(new DataView(readBytes(file, from, span).buffer), level, 0, to)
    }
    const { length, stride, step } = axes[level]!
    for (let at = 0; at < length; at++) fetch(level + 1, from + at * stride, to + at * step)
  }

  if (values.length > 0)
    fetch(
      0,
      start.reduce((total, index, axis) => total + index * strides[axis]!, offset),
      0,
    )
  return values
}
