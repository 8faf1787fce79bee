/** Reads HDF5, and so NetCDF 4, with the HDF Group's library as WebAssembly. Data is read from the disk on demand. */
import type * as H5 from 'h5wasm/node'
import { WhetstoneError } from '../../contract/errors'
import { elementCount } from '../ggml-types'
import { type ArrayFile, arrayLimits, overLimit, type StoredArray, unreadable } from './array-file'
import { bytesOf, decodeNumbers, isNumberType } from './raw'

const classes = { integer: 0, float: 1, text: 3, enumeration: 8 }
/** NetCDF 4 stores a dimension that has no coordinate as an array of zeros, with this note. */
const NO_VARIABLE = 'This is a netCDF dimension but not a netCDF variable'
/** Filters with higher numbers, such as LZF and Zstandard, are plug-ins that the library does not carry. */
const isBuiltIn = (filter: number) => filter < 256

let loading: Promise<typeof H5> | undefined

async function load(): Promise<typeof H5> {
  const h5 = await import('h5wasm/node')
  // Without this handler the library prints an error, and returns uninitialised memory.
  ;(await h5.ready).activate_throwing_error_handler()
  return h5
}

function explain(path: string, error: unknown): WhetstoneError {
  if (error instanceof WhetstoneError) return error
  const isCut = /truncated file/.test(String((error as Error).message))
  return unreadable(path, isCut ? 'is cut off: it is shorter than its header says' : 'is damaged, or is being written')
}

function attributesOf(dataset: H5.Dataset): Pick<StoredArray, 'attributes' | 'integerAttributes'> {
  const stored = Object.entries(dataset.attrs)
  const entries = stored.flatMap(([name, attribute]) => {
    const { type, size } = attribute.metadata
    if (!(type === classes.text || type === classes.integer || (type === classes.float && [4, 8].includes(size))))
      return []
    const values = [attribute.json_value ?? []].flat()
    return [[name, type === classes.text ? values.join(' ') : values.map(Number)] as const]
  })
  const integers = stored.filter(([, { metadata }]) => metadata.type === classes.integer)
  return {
    attributes: Object.fromEntries(entries),
    integerAttributes: Object.fromEntries(integers.map(([name, { metadata }]) => [name, metadata.size])),
  }
}

function describe(h5: typeof H5, path: string, dataset: H5.Dataset): StoredArray[] {
  const { shape, type: kind, signed, size } = dataset.metadata
  const isWhole = kind === classes.integer || kind === classes.enumeration
  const type = `${kind === classes.float ? 'f' : !isWhole ? '' : signed ? 'i' : 'u'}${size}`
  if (!shape || !isNumberType(type)) return []
  if (shape.length > arrayLimits.rank) throw overLimit(path, `a variable of more than ${arrayLimits.rank} axes`)
  const { attributes, integerAttributes } = attributesOf(dataset)
  if (String(attributes.NAME).startsWith(NO_VARIABLE)) return []

  const name = dataset.path.slice(1)
  const isScale = attributes.CLASS === 'DIMENSION_SCALE'
  const labels = 'DIMENSION_LABELS' in attributes ? dataset.get_dimension_labels() : []
  const dimensions = shape.map((_, axis) => {
    if (isScale) return axis === 0 ? name : null
    return dataset.get_attached_scales(axis)[0]?.slice(1) ?? (labels[axis] || null)
  })

  function read(start: number[], count: number[]): Float64Array {
    const filter = dataset.filters.find(({ id }) => !isBuiltIn(id))
    if (filter) {
      const hint = 'Write it again with zlib or no compression, as with `nccopy -F none`.'
      throw unreadable(
        path,
        `is compressed with ${filter.name.slice(0, 40) || `filter ${filter.id}`}, which cannot be read`,
        hint,
      )
    }
    // The library's own `slice` refuses 16-bit floats.
    const { Module } = h5
    const bytes = elementCount(count) * bytesOf(type as StoredArray['type'])
    const address = Module._malloc(Math.max(1, bytes))
    try {
      const box = [count, start, count.map(() => 1)].map((each) => (each.length > 0 ? each.map(BigInt) : null))
      Module.get_dataset_data(dataset.file_id, dataset.path, box[0]!, box[1]!, box[2]!, BigInt(address))
      return decodeNumbers(Module.HEAPU8.subarray(address, address + bytes), type as StoredArray['type'], true)
    } catch (error) {
      throw explain(path, error)
    } finally {
      Module._free(address)
    }
  }
  return [{ name, shape, dimensions, attributes, integerAttributes, type, read }]
}

/** Links to other files are not followed. */
export async function openHdf5(path: string): Promise<ArrayFile> {
  const h5 = await (loading ??= load())
  let file: H5.File | undefined
  let seen = 0
  function walk(group: H5.Group, depth: number): StoredArray[] {
    if (depth > arrayLimits.groupDepth) throw overLimit(path, `groups nested over ${arrayLimits.groupDepth} deep`)
    return group.keys().flatMap((key) => {
      if (++seen > arrayLimits.arrays) throw overLimit(path, `over ${arrayLimits.arrays} arrays and groups`)
      const entry = group.get(key)
      if (entry instanceof h5.Dataset) return describe(h5, path, entry)
      return entry instanceof h5.Group ? walk(entry, depth + 1) : []
    })
  }

  try {
    const opened = (file = new h5.File(path, 'r'))
    return {
      arrays: new Map(walk(opened, 0).map((array) => [array.name, array])),
      [Symbol.dispose]: () => void opened.close(),
    }
  } catch (error) {
    file?.close()
    throw explain(path, error)
  }
}
