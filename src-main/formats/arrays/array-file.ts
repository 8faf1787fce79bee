/** What every file of arrays is read through. */
import { WhetstoneError } from '../../contract/errors'

export type Attributes = Record<string, string | number[]>

/** As NumPy names them: a kind, and a size in bytes. */
export type NumberType = `${'i' | 'u'}${1 | 2 | 4 | 8}` | `f${2 | 4 | 8}`

export interface StoredArray {
  name: string
  shape: number[]
  /** Null for an axis that has no name. */
  dimensions: (string | null)[]
  attributes: Attributes
  type: NumberType
  /** A box of the values as they are stored, with the last axis changing fastest. */
  read(start: number[], count: number[]): Float64Array
}

/** It lists only arrays of numbers. */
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

export function cutShort(path: string, has: number, needs: number): WhetstoneError {
  return unreadable(path, `is cut off: it has ${has.toLocaleString('en')} of its ${needs.toLocaleString('en')} bytes`)
}

export function pastLimit(path: string, what: string): WhetstoneError {
  return new WhetstoneError('limit_exceeded', `${path} has ${what}.`, 'Save the variables that you need to a new file.')
}
