/**
 * Reads NetCDF's classic, 64-bit offset and 64-bit data formats. The netcdfjs package would not do: it needs the whole
 * file in memory, and lacks the last format.
 */
import { elementCount } from '../ggml-types'
import { arrayLimits, type NumberType, overLimit, type StoredArray, truncated, unreadable } from './array-file'
import { bytesOf, decodeNumbers, type OpenFile, readBox, readBytes, stridesOf } from './raw'

export const tags = { dimensions: 10, variables: 11, attributes: 12 }
/** NetCDF's types. A type's code in the file is its index plus 1. */
export const types: (NumberType | 'text')[] = ['i1', 'text', 'i2', 'i4', 'f4', 'f8', 'u1', 'u2', 'u4', 'i8', 'u8']

export const padded = (bytes: number) => 4 * Math.ceil(bytes / 4)
const sizeOf = (type: NumberType | 'text') => (type === 'text' ? 1 : bytesOf(type))
/** The record counts that mean "unknown", in a file that was written as a stream. */
const UNCOUNTED = [2 ** 32 - 1, 2 ** 64]

class Header {
  readonly version: number
  private bytes: Buffer = Buffer.alloc(0)
  private at = 0

  constructor(private readonly file: OpenFile) {
    this.version = this.take(4)[3]!
  }

  damaged = () => unreadable(this.file.path, 'has a damaged header')

  private take(length: number): Buffer {
    const { path, size } = this.file
    const end = this.at + padded(length)
    if (end > size) throw unreadable(path, 'is cut off or damaged: it ends inside its header')
    if (end > arrayLimits.headerBytes) throw overLimit(path, 'a header of over 16 MB')
    if (end > this.bytes.length) this.bytes = readBytes(this.file, 0, Math.min(size, 2 * end + 2 ** 13))
    const taken = this.bytes.subarray(this.at, this.at + length)
    this.at = end
    return taken
  }

  number = (wide = this.version === 5) => (wide ? Number(this.take(8).readBigUInt64BE()) : this.take(4).readUInt32BE())
  name = () => this.take(this.number()).toString()

  type(): NumberType | 'text' {
    const type = types[this.number(false) - 1]
    if (!type) throw this.damaged()
    return type
  }

  list<Item>(tag: number, item: () => Item): Item[] {
    const [found, length] = [this.number(false), this.number()]
    if (found !== tag && (found !== 0 || length !== 0)) throw this.damaged()
    if (length > arrayLimits.arrays) throw overLimit(this.file.path, `a list of over ${arrayLimits.arrays} entries`)
    return Array.from({ length }, item)
  }

  attributes(): Pick<StoredArray, 'attributes' | 'integerAttributes'> {
    const entries = this.list(tags.attributes, () => {
      const [name, type] = [this.name(), this.type()]
      const bytes = this.take(this.number() * sizeOf(type))
      const value = type === 'text' ? bytes.toString().split('\0')[0]! : [...decodeNumbers(bytes, type, false)]
      return { name, type, value }
    })
    return {
      attributes: Object.fromEntries(entries.map(({ name, value }) => [name, value])),
      integerAttributes: Object.fromEntries(
        entries.filter(({ type }) => /^[iu]/.test(type)).map(({ name, type }) => [name, sizeOf(type)]),
      ),
    }
  }
}

export function readNetcdf3(file: OpenFile): StoredArray[] {
  const header = new Header(file)
  const counted = header.number()
  const known = header.list(tags.dimensions, () => ({ name: header.name(), length: header.number() }))
  header.attributes()
  const variables = header.list(tags.variables, () => {
    const [name, rank] = [header.name(), header.number()]
    if (rank > arrayLimits.rank) throw overLimit(file.path, `a variable of more than ${arrayLimits.rank} axes`)
    const axes = Array.from({ length: rank }, () => known[header.number()]!)
    if (!axes.every((axis, index) => axis && (index === 0 || axis.length > 0))) throw header.damaged()
    const [attributes, type] = [header.attributes(), header.type()]
    // Skip the variable's stated size, which overflows in a large file, and compute it from the shape.
    header.number()
    const bytes = sizeOf(type) * elementCount(axes.map(({ length }) => length || 1))
    return {
      name,
      axes,
      attributes,
      type,
      bytes,
      offset: header.number(header.version > 1),
      inRecords: axes[0]?.length === 0,
    }
  })

  // Each record holds one step of every variable whose first axis is unlimited. Steps are padded to four bytes, unless
  // there is only one such variable.
  const recorded = variables.filter(({ inRecords }) => inRecords)
  const recordBytes = recorded.reduce((total, { bytes }) => total + (recorded.length > 1 ? padded(bytes) : bytes), 0)
  const records =
    UNCOUNTED.includes(counted) && recorded[0]
      ? Math.max(0, Math.floor((file.size - recorded[0].offset) / recordBytes))
      : counted
  const ends = variables.map(
    ({ offset, bytes, inRecords }) => offset + bytes + (inRecords ? (records - 1) * recordBytes : 0),
  )
  if (!ends.every((end) => end <= file.size)) throw truncated(file.path, file.size, Math.max(...ends))

  return variables.flatMap(({ name, axes, attributes, type, offset, inRecords }) => {
    if (type === 'text') return []
    const shape = axes.map(({ length }) => length || records)
    const strides = stridesOf(shape, bytesOf(type)).map((stride, axis) =>
      inRecords && axis === 0 ? recordBytes : stride,
    )
    const read = (start: number[], count: number[]) =>
      readBox(file, { offset, strides, type, little: false }, start, count)
    return { name, shape, dimensions: axes.map((axis) => axis.name), ...attributes, type, read }
  })
}
