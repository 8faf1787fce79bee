/**
 * Sequence packing without padding. Examples are merged into a prefix tree, so that a shared prefix, such as a system
 * prompt, is computed only once.
 */
import { cutBeforeTile } from '../formats/tile-tokens'
import type { Predictions } from '../models/language-model'
import type { Range } from '../tensor/ranges'
import type { Example } from '../tokenization/token-file'
import { dropPictureTokens, keptLength } from './picture-dropout'
import type { Row } from './rows'

export interface Pack extends Predictions {
  examples: readonly Example[]
  /** For each example, in the order given, where its trained tokens lie among `targets`. */
  spans: Range[]
}

export interface PackLimits {
  /** The token limit of a micro-batch. A single row that exceeds it gets a micro-batch to itself. */
  tokens: number
  rows: number
}

/** Sorts a sequence before those that continue it. The ids of a picture's tokens are negative. */
const BEFORE_ALL = -(2 ** 32)

/** Returns the tokens that the model must read: all those before the last trained token. */
function inputTokens({ tokens, trained }: Example): Int32Array {
  return tokens.subarray(0, Math.max(0, trained.lastIndexOf(1)))
}

function commonPrefixLength(left: Int32Array, right: Int32Array): number {
  let length = 0
  while (length < left.length && left[length] === right[length]) length++
  return length
}

/**
 * Sorts examples lexicographically by token, which is a depth-first walk of their prefix tree. `shared` is the length
 * of the prefix that an entry has in common with the previous one.
 */
function sortByPrefix(examples: readonly Example[]) {
  const entries = examples.map((example, index) => ({ example, index, tokens: inputTokens(example), shared: 0 }))
  entries.sort((left, right) => {
    const at = commonPrefixLength(left.tokens, right.tokens)
    return (left.tokens[at] ?? BEFORE_ALL) - (right.tokens[at] ?? BEFORE_ALL)
  })
  for (const [previous, entry] of entries.slice(1).entries()) {
    entry.shared = cutBeforeTile(entry.tokens, commonPrefixLength(entries[previous]!.tokens, entry.tokens))
  }
  return entries
}

export function pack(examples: readonly Example[]): Pack {
  const [tokens, positions, ends, places, targets]: [number[], number[], number[], number[], number[]] = [
    [],
    [],
    [],
    [],
    [],
  ]
  const spans = new Array<Range>(examples.length)
  /** For each token of the latest example, its index in the tree. */
  const path: number[] = []
  // Ends the subtrees of the path from `depth` down. `ends[place]` is the index just past a token's last descendant.
  const closeFrom = (depth: number) => path.splice(depth).forEach((place) => (ends[place] = tokens.length))

  for (const { example, index, tokens: own, shared } of sortByPrefix(examples)) {
    closeFrom(shared)
    for (let position = shared; position < own.length; position++) {
      path.push(tokens.length)
      tokens.push(own[position]!)
      positions.push(position)
    }
    const start = targets.length
    path.forEach((place, position) => {
      if (!example.trained[position + 1]) return
      places.push(place)
      targets.push(example.tokens[position + 1]!)
    })
    spans[index] = { start, length: targets.length - start }
  }
  closeFrom(0)

  const tree = { tokens: Int32Array.from(tokens), positions: Int32Array.from(positions), ends: Int32Array.from(ends) }
  const packed = { tree, places: Int32Array.from(places), targets: Int32Array.from(targets), examples, spans }
  const dropout = examples[0]?.dropout
  return dropout ? { ...packed, ...dropPictureTokens(tree, packed.places, dropout) } : packed
}

/** `mark` changes each example before it is packed. */
export function packRows<RowType extends Row>(rows: readonly RowType[], mark = (example: Example) => example) {
  const packed = pack(rows.flatMap(({ examples }) => examples.map(mark)))
  /** Splits an array with one value per target into each row's examples. The parts are views, not copies. */
  function byRow(values: Float32Array): [RowType, Float32Array[]][] {
    const views = packed.spans.map(({ start, length }) => values.subarray(start, start + length))
    return rows.map((row) => [row, views.splice(0, row.examples.length)])
  }
  return { ...packed, byRow }
}

/** Returns the number of tokens in a packed row, counting its examples' shared prefix once. */
export function packedLength({ examples }: Row): number {
  return sortByPrefix(examples).reduce(
    (total, { example, tokens, shared }) => total + keptLength(tokens.subarray(shared), example.dropout),
    0,
  )
}

/**
 * Splits rows into as few micro-batches as the limits allow. The micro-batches are of similar size, and rows that share
 * a prefix stay together.
 */
export function microBatches<RowType extends Row>(rows: readonly RowType[], limits: PackLimits): RowType[][] {
  const entries = sortByPrefix(rows.map(({ examples }) => examples[0]!)).map(({ example, index, tokens, shared }) => {
    const row = rows[index]!
    return { row, shared: keptLength(tokens.subarray(0, shared), example.dropout), length: packedLength(row) }
  })
  function split(maxTokens: number): RowType[][] {
    const batches: RowType[][] = []
    let size = 0
    for (const { row, length, shared } of entries) {
      const current = batches.at(-1)
      size += length - shared
      if (current && current.length < limits.rows && size <= maxTokens) current.push(row)
      else {
        batches.push([row])
        size = length
      }
    }
    return batches
  }

  // Binary search for the lowest token limit that needs no more micro-batches. That evens out their sizes, which lowers
  // peak memory.
  const minBatches = split(limits.tokens).length
  let [low, high] = [0, limits.tokens]
  while (low < high) {
    const middle = Math.floor((low + high) / 2)
    if (split(middle).length > minBatches) low = middle + 1
    else high = middle
  }
  return split(high)
}
