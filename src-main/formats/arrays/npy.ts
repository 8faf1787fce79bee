/** NumPy's format: a Python dictionary that describes one array, and then its values. */
import { elementCount } from '../ggml-types'
import { arrayLimits, overLimit, type StoredArray, truncated, unreadable } from './array-file'
import { bytesOf, isNumberType, type OpenFile, readBox, readBytes, stridesOf } from './raw'

/** A .npy file holds one unnamed array. All get this name, so that the files of a folder form one variable. */
export const NPY_NAME = 'values'
const MAX_HEADER_BYTES = 2 ** 16

export function readNpy(file: OpenFile): StoredArray[] {
  const { path, size } = file
  if (size < 12) throw unreadable(path, 'is cut off: it ends inside its header')
  const start = readBytes(file, 0, 12)
  const [from, length] = start[6] === 1 ? [10, start.readUInt16LE(8)] : [12, start.readUInt32LE(8)]
  if (length > MAX_HEADER_BYTES) throw overLimit(path, `a header of over ${MAX_HEADER_BYTES} bytes`)
  const offset = from + length
  if (offset > size) throw unreadable(path, 'is cut off: it ends inside its header')

  const header = readBytes(file, from, length).toString('latin1')
  const [, order, code = ''] = /['"]descr['"]\s*:\s*['"]([<>|=])(\w+)['"]/.exec(header) ?? []
  const fortran = /['"]fortran_order['"]\s*:\s*(True|False)/.exec(header)?.[1]
  const lengths = /['"]shape['"]\s*:\s*\(([\dL, ]*)\)/.exec(header)?.[1]
  if (fortran === undefined || lengths === undefined) throw unreadable(path, 'has a damaged header')
  const type = code === 'b1' ? 'u1' : code
  if (!isNumberType(type)) {
    const hint = 'Save real numbers of up to 64 bits, as with `numpy.save(name, array.astype("float32"))`.'
    throw unreadable(path, 'holds something other than plain numbers', hint)
  }
  const shape = (lengths.match(/\d+/g) ?? []).map(Number)
  if (shape.length > arrayLimits.rank) throw overLimit(path, `more than ${arrayLimits.rank} axes`)
  const end = offset + bytesOf(type) * elementCount(shape)
  if (!(end <= size)) throw truncated(path, size, end)

  const strides =
    fortran === 'True' ? stridesOf(shape.toReversed(), bytesOf(type)).reverse() : stridesOf(shape, bytesOf(type))
  const layout = { offset, strides, type, little: order !== '>' }
  const read = (start: number[], count: number[]) => readBox(file, layout, start, count)
  return [{ name: NPY_NAME, shape, dimensions: shape.map(() => null), attributes: {}, type, read }]
}
