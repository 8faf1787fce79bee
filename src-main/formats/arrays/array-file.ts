/** The interface that the NetCDF, HDF5 and NumPy readers share. */
import { WhetstoneError } from '../../contract/errors'

export type Attributes = Record<string, string | number[]>

/** A NumPy type code: signed, unsigned or float, and then the size in bytes. */
export type NumberType = `${'i' | 'u'}${1 | 2 | 4 | 8}` | `f${2 | 4 | 8}`

export interface StoredArray {
  name: string
  shape: number[]
  /** The name of each axis, or null for one that has none. */
  dimensions: (string | null)[]
  attributes: Attributes
  /** For each attribute that is stored as integers, their size in bytes. */
  integerAttributes?: Record<string, number>
  type: NumberType
  /**
   * Reads a hyperslab of `count` values along each axis from `start`, in row-major order. No scale, offset or fill
   * value is applied.
   */
  read(start: number[], count: number[]): Float64Array
}

/** An open file. `arrays` lists only its numeric arrays. */
export interface ArrayFile extends Disposable {
  arrays: Map<string, StoredArray>
}

export const arrayLimits = { rank: 8, arrays: 10_000, groupDepth: 16, headerBytes: 2 ** 24 }

export function unreadable(
  path: string,
  why: string,
  hint = 'Download, copy or write the file again.',
): WhetstoneError {
  return new WhetstoneError('unreadable_file', `${path} ${why}.`, hint)
}

export function truncated(path: string, has: number, needs: number): WhetstoneError {
  return unreadable(path, `is cut off: it has ${has.toLocaleString('en')} of its ${needs.toLocaleString('en')} bytes`)
}

export function overLimit(path: string, what: string): WhetstoneError {
  return new WhetstoneError('limit_exceeded', `${path} has ${what}.`, 'Save the variables that you need to a new file.')
}
