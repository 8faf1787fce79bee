import { type Method, methods } from '../contract/methods'
import { sha256OfJson } from '../formats/sha256'
import type { Example, Examples } from '../tokenization/token-file'

/** The examples that one loss term needs: a single example, or a chosen and a rejected one. */
export interface Row {
  /** The row's index in its file, which is also the key of its cached reference log-probabilities. */
  index: number
  examples: Example[]
}

export interface Rows {
  count: number
  read(index: number): Row
  /** The total tokens of a row's examples. */
  length(index: number): number
}

export const trainedTokens = ({ trained }: Example) => trained.reduce((total, flag) => total + flag, 0)

export function rowsOf(file: Examples, method: Method): Rows {
  const examplesPerRow = methods[method].data === 'pairs' ? 2 : 1
  const exampleIndices = (index: number) =>
    Array.from({ length: examplesPerRow }, (_, side) => index * examplesPerRow + side)
  return {
    count: file.count / examplesPerRow,
    read: (index) => ({ index, examples: exampleIndices(index).map((at) => file.read(at)) }),
    length: (index) => exampleIndices(index).reduce((total, at) => total + file.length(at), 0),
  }
}

export function longestRow(rows: Rows): Row {
  let longest = 0
  for (let index = 1; index < rows.count; index++) if (rows.length(index) > rows.length(longest)) longest = index
  return rows.read(longest)
}

/**
 * Returns a function that reads a row for an epoch, counted from 0. Each row is read once as it is, and in the other
 * epochs as one of its `variations`. Rows take their turns in different epochs, so that every epoch is a mixture.
 */
export function versionsOf(rows: Rows, variations: Rows | undefined, epochs: number) {
  const versions = Math.min(epochs, 1 + (variations?.count ?? 0) / rows.count)
  return (index: number, epoch: number): Row => {
    const version = (index + epoch) % versions
    return version === 0 ? rows.read(index) : variations!.read((version - 1) * rows.count + index)
  }
}

/** Gives each row a number, which it shares with the rows whose first example has the same trained tokens. */
export function answerClasses(rows: Rows): Uint32Array {
  const numbers = new Map<string, number>()
  return new Uint32Array(rows.count).map((_, index) => {
    const { tokens, trained } = rows.read(index).examples[0]!
    const answer = sha256OfJson([...tokens.filter((_, place) => trained[place])])
    if (!numbers.has(answer)) numbers.set(answer, numbers.size)
    return numbers.get(answer)!
  })
}
