/** Lays examples side by side with no padding, and with each shared beginning, such as a system prompt, stored once. */
import type { Predictions } from '../models/language-model'
import type { Range } from '../tensor/ranges'
import type { Example } from '../tokenization/token-file'
import type { Row } from './rows'

export interface Pack extends Predictions {
  /** For each example, in the order given, where its trained tokens lie among `targets`. */
  spans: Range[]
}

export interface PackLimits {
  /** A row that is longer still gets a pack, of its own. */
  tokens: number
  rows: number
}

/** The tokens that something is predicted from: those before the last trained one. */
function context({ tokens, trained }: Example): Int32Array {
  return tokens.subarray(0, Math.max(0, trained.lastIndexOf(1)))
}

function sharedLength(left: Int32Array, right: Int32Array): number {
  let length = 0
  while (length < left.length && left[length] === right[length]) length++
  return length
}

/** In dictionary order, which is a depth-first walk of their tree. `shared` counts tokens in common with the one before. */
function sorted(examples: readonly Example[]) {
  const entries = examples.map((example, index) => ({ example, index, tokens: context(example), shared: 0 }))
  entries.sort((left, right) => {
    const at = sharedLength(left.tokens, right.tokens)
    return (left.tokens[at] ?? -1) - (right.tokens[at] ?? -1)
  })
  entries.slice(1).forEach((entry, before) => (entry.shared = sharedLength(entries[before]!.tokens, entry.tokens)))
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
  /** Where in the tree each token of the latest example is. */
  const path: number[] = []
  const closeFrom = (depth: number) => path.splice(depth).forEach((place) => (ends[place] = tokens.length))

  for (const { example, index, tokens: own, shared } of sorted(examples)) {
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
  return { tree, places: Int32Array.from(places), targets: Int32Array.from(targets), spans }
}

export function packRows<Kind extends Row>(rows: readonly Kind[]) {
  const packed = pack(rows.flatMap(({ examples }) => examples))
  /** Divides values that follow `targets` among the rows, as a view for each example. */
  function byRow(values: Float32Array): [Kind, Float32Array[]][] {
    const views = packed.spans.map(({ start, length }) => values.subarray(start, start + length))
    return rows.map((row) => [row, views.splice(0, row.examples.length)])
  }
  return { ...packed, byRow }
}

/** The tokens of a row's tree, in which its examples share their beginning. */
export function packedLength({ examples }: Row): number {
  return sorted(examples).reduce((total, own) => total + own.tokens.length - own.shared, 0)
}

/** Divides rows into the fewest micro-batches within the limits, of similar size, keeping like beginnings together. */
export function microBatches<Kind extends Row>(rows: readonly Kind[], limits: PackLimits): Kind[][] {
  const entries = sorted(rows.map(({ examples }) => examples[0]!)).map(({ index, shared }) => {
    const row = rows[index]!
    return { row, shared, alone: packedLength(row) }
  })
  function cut(mostTokens: number): Kind[][] {
    const batches: Kind[][] = []
    let size = 0
    for (const { row, alone, shared } of entries) {
      const open = batches.at(-1)
      size += alone - shared
      if (open && open.length < limits.rows && size <= mostTokens) open.push(row)
      else {
        batches.push([row])
        size = alone
      }
    }
    return batches
  }

  // The lowest limit that needs no more micro-batches evens them out, which lowers the peak of memory.
  const fewest = cut(limits.tokens).length
  let [low, high] = [0, limits.tokens]
  while (low < high) {
    const middle = Math.floor((low + high) / 2)
    if (cut(middle).length > fewest) low = middle + 1
    else high = middle
  }
  return cut(high)
}
