/** Writes NetCDF's 64-bit offset format, which every NetCDF program reads, a piece at a time. */
import { closeSync, ftruncateSync, openSync, writeSync } from 'node:fs'
import { WhetstoneError } from '../../contract/errors'
import { elementCount } from '../ggml-types'
import type { Attributes } from './array-file'
import { padded, tags, types } from './netcdf3'
import { bytesOf } from './raw'

export interface VariableToWrite {
  name: string
  type: 'f4' | 'f8'
  axes: { name: string; length: number }[]
  /** Numbers are written in the variable's type, as CF asks of `_FillValue`. */
  attributes: Attributes
  /** If the values are omitted here, pass them to `write` later. */
  values?: ArrayLike<number>
}

const MAX_VARIABLE_BYTES = 2 ** 32 - 4

function encode(values: ArrayLike<number>, type: VariableToWrite['type']): Buffer {
  return type === 'f4'
    ? Buffer.from(new Float32Array(values).buffer).swap32()
    : Buffer.from(new Float64Array(values).buffer).swap64()
}

const words = (...values: number[]) => Buffer.from(Uint32Array.from(values).buffer).swap32()
const counted = (count: number, bytes: Buffer) => [
  words(count),
  bytes,
  Buffer.alloc(padded(bytes.length) - bytes.length),
]
const text = (value: string) => counted(Buffer.byteLength(value), Buffer.from(value))
/** Encodes a name. NetCDF forbids slashes, which the names of arrays in HDF5 groups have. */
const label = (name: string) => text(name.replaceAll('/', '_'))
const list = (tag: number, items: Buffer[][]) => [words(items.length > 0 ? tag : 0, items.length), ...items.flat()]
const code = (type: (typeof types)[number]) => words(types.indexOf(type) + 1)
const sizeOf = ({ type, axes }: VariableToWrite) => bytesOf(type) * elementCount(axes.map(({ length }) => length))

function attributeList(attributes: Attributes, type: VariableToWrite['type']): Buffer[] {
  const value = (each: Attributes[string]) =>
    typeof each === 'string' ? [code('text'), ...text(each)] : [code(type), ...counted(each.length, encode(each, type))]
  return list(
    tags.attributes,
    Object.entries(attributes).map(([name, each]) => [...label(name), ...value(each)]),
  )
}

function headerOf(variables: VariableToWrite[], attributes: Attributes, offsets: number[]): Buffer {
  const lengths = new Map(variables.flatMap(({ axes }) => axes.map(({ name, length }) => [name, length])))
  const names = [...lengths.keys()]
  const clash = variables.flatMap(({ axes }) => axes).find(({ name, length }) => lengths.get(name) !== length)
  if (clash) throw new Error(`The axis "${clash.name}" has two lengths.`)
  const described = variables.map((variable, index) => [
    ...label(variable.name),
    words(variable.axes.length, ...variable.axes.map(({ name }) => names.indexOf(name))),
    ...attributeList(variable.attributes, variable.type),
    code(variable.type),
    words(sizeOf(variable), Math.floor((offsets[index] ?? 0) / 2 ** 32), offsets[index] ?? 0),
  ])
  return Buffer.concat([
    Buffer.from('CDF\x02\0\0\0\0'),
    ...list(
      tags.dimensions,
      [...lengths].map(([name, length]) => [...label(name), words(length)]),
    ),
    ...attributeList(attributes, 'f8'),
    ...list(tags.variables, described),
  ])
}

export class NetcdfWriter implements Disposable {
  private readonly descriptor: number
  private readonly places = new Map<string, { offset: number; type: VariableToWrite['type'] }>()

  constructor(path: string, variables: VariableToWrite[], attributes: Attributes = {}) {
    const large = variables.find((variable) => sizeOf(variable) > MAX_VARIABLE_BYTES)
    if (large) {
      throw new WhetstoneError(
        'limit_exceeded',
        `"${large.name}" would take over the 4 GB that a variable may.`,
        'Ask for fewer steps.',
      )
    }
    let end = headerOf(variables, attributes, []).length
    const offsets = variables.map((variable) => (end += sizeOf(variable)) - sizeOf(variable))
    variables.forEach(({ name, type }, index) => this.places.set(name, { offset: offsets[index]!, type }))
    this.descriptor = openSync(path, 'w')
    ftruncateSync(this.descriptor, end)
    this.put(headerOf(variables, attributes, offsets), 0)
    for (const { name, values } of variables) if (values) this.write(name, 0, values)
  }

  /** Writes values into a variable from the flat index `start`, in row-major order. */
  write(name: string, start: number, values: ArrayLike<number>): void {
    const { offset, type } = this.places.get(name)!
    this.put(encode(values, type), offset + start * bytesOf(type))
  }

  private put(bytes: Buffer, position: number): void {
    for (let done = 0; done < bytes.length;)
      done += writeSync(this.descriptor, bytes, done, bytes.length - done, position + done)
  }

  [Symbol.dispose](): void {
    closeSync(this.descriptor)
  }
}
