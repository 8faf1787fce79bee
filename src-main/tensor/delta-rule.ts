/**
 * The gated delta rule (Yang, Kautz and Hatamizadeh, 2024), over a tree of tokens. Each head has a state S, a matrix of
 * keys by values. A token takes its parent's state, or zeros if it has no parent, and computes:
 *
 *     S ← exp(log decay) · S        u = strength · (v − Sᵀk)        S ← S + k·uᵀ        output = Sᵀq
 *
 * Queries and keys are first scaled to a length of 1, and queries are then divided by √size.
 */
import { evenRanges, type Range } from './ranges'
import type { Tensor } from './tensor'
import { parentsOf, type TokenTree } from './token-tree'

export interface DeltaInputs {
  /**
   * Each token's queries, keys and values, one after another, as [(2 · key heads + heads) · size, tokens]. Head h of
   * the values uses head h mod `keyHeads` of the queries and keys.
   */
  mixed: Tensor
  /** [heads, tokens]. It is at most 0. */
  logDecay: Tensor
  /** [heads, tokens]. It is the paper's β, between 0 and 1. */
  strength: Tensor
}

export interface DeltaRule extends DeltaInputs {
  keyHeads: number
  tree: TokenTree
}

/** The output, as [size, heads, tokens], and the backward pass. */
export interface DeltaResult {
  output: Tensor
  backward: (gradient: Tensor) => DeltaInputs
}

/** Added to the squared length of a query or key, as in transformers. It must equal the constant in `delta.h`. */
export const LENGTH_EPSILON = 1e-6
/** The largest size of a head. It must equal the constant in `delta.h`. */
export const MAX_DELTA_SIZE = 256

export function deltaSizes({ mixed, strength, keyHeads }: DeltaRule) {
  const [heads, tokens] = strength.shape
  return { size: mixed.shape[0] / (2 * keyHeads + heads), heads, keyHeads, tokens }
}

/** A chain of tokens, each the parent of the next. Its first token continues the last token of the chunk `parent`. */
export interface Chunk extends Range {
  /** The index of an earlier chunk, or −1 at the start of a sequence. */
  parent: number
}

/** Appends a chain of tokens that continues chunk `parent` to `chunks`, and returns the index of its last chunk. */
export function appendChain(chunks: Chunk[], chain: Range, parent: number, maxLength: number): number {
  for (const { start, length } of evenRanges(chain.length, maxLength))
    parent = chunks.push({ start: chain.start + start, length, parent }) - 1
  return parent
}

/** Cuts a tree into chunks, in the order of its tokens. A chunk ends wherever the tree forks. */
export function chunksOf(tree: TokenTree, maxLength: number): Chunk[] {
  const { ends } = tree
  const parents = parentsOf(tree)
  const chunks: Chunk[] = []
  const endingAt = new Map<number, number>()
  for (let start = 0, last = 0; last < ends.length; last++) {
    const hasOneChild = ends[last]! > last + 1 && ends[last + 1] === ends[last]
    if (hasOneChild) continue
    const parent = endingAt.get(parents[start]!) ?? -1
    endingAt.set(last, appendChain(chunks, { start, length: last + 1 - start }, parent, maxLength))
    start = last + 1
  }
  return chunks
}
