import { tilesIn } from '../formats/tile-tokens'
import type { Range } from './ranges'

/**
 * Sequences packed into one array as a prefix tree, so that a shared prefix is stored once. Tokens are in depth-first
 * order, so token `j` is token `i` or one of its ancestors exactly when `j ≤ i < ends[j]`. That test is the attention
 * mask.
 */
export interface TokenTree {
  tokens: Int32Array
  /** Each token's position in its own sequence. */
  positions: Int32Array
  /** For each token, the index one past its last descendant. */
  ends: Int32Array
  /** A tree that lacks its sequences' earlier tokens gives each token's lag under M-RoPE, which `mrope.ts` explains. */
  lags?: Int32Array
  /** Set if picture dropout took tokens out of the `whole` tree. `kept` has the index there of each token that is left. */
  thinned?: { whole: TokenTree; kept: Int32Array }
}

/** Where the tiles of pictures lie in a tree. */
export function tileRanges({ tokens, thinned }: TokenTree): Range[] {
  if (!thinned) return tilesIn(tokens)
  const keptBefore = (place: number) => thinned.kept.findLastIndex((token) => token < place) + 1
  return tilesIn(thinned.whole.tokens).map(({ start, length }) => ({
    start: keptBefore(start),
    length: keptBefore(start + length) - keptBefore(start),
  }))
}

/** The index of each token's parent, or −1 for the first token of a sequence. */
export function parentsOf({ ends }: TokenTree): Int32Array {
  const parents = new Int32Array(ends.length)
  for (let token = 0; token < ends.length; token++) {
    let parent = token - 1
    while (parent >= 0 && ends[parent]! <= token) parent = parents[parent]!
    parents[token] = parent
  }
  return parents
}

/** For each of `count` tokens, the first token that attends to it: itself, or the start of its non-causal span. */
export function firstReaders(count: number, spans: readonly Range[]): Int32Array {
  const firsts = Int32Array.from({ length: count }, (_, token) => token)
  for (const { start, length } of spans) firsts.fill(start, start, start + length)
  return firsts
}
