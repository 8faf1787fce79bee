import { type Method, methods } from '../contract/methods'
import type { Example, TokenFile } from '../tokenization/token-file'

/** The examples that a loss needs together: one, or a chosen and a rejected one. */
export interface Row {
  /** Its place in its file, which is what its reference is stored under. */
  index: number
  examples: Example[]
}

export interface Rows {
  count: number
  read(index: number): Row
  /** In tokens. */
  length(index: number): number
}

export function rowsOf(file: TokenFile, method: Method): Rows {
  const width = methods[method].data === 'pairs' ? 2 : 1
  const places = (index: number) => Array.from({ length: width }, (_, side) => index * width + side)
  return {
    count: file.count / width,
    read: (index) => ({ index, examples: places(index).map((place) => file.read(place)) }),
    length: (index) => places(index).reduce((total, place) => total + file.length(place), 0),
  }
}

export function longestRow(rows: Rows): Row {
  let longest = 0
  for (let index = 1; index < rows.count; index++) if (rows.length(index) > rows.length(longest)) longest = index
  return rows.read(longest)
}
