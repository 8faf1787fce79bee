/**
 * The positions of multimodal RoPE (M-RoPE), in which a token has a time, a row and a column. A tile that starts at p
 * has its tokens at (p, p + row, p + column), and text resumes at p + max(rows, columns). So after a tile, a token's
 * M-RoPE position lags behind its place in the sequence.
 */
import { type Grid, isTileToken, tilesIn } from '../formats/tile-tokens'
import { parentsOf, type TokenTree } from './token-tree'

/** What one tile adds to the lag of the tokens after it. */
export const lagAfter = ({ rows, columns, isSequential }: Grid) =>
  isSequential ? 0 : rows * columns - Math.max(rows, columns)

/** What each of the tokens adds to the lag. A tile's share is counted at its last token. */
export function lagSteps(tokens: ArrayLike<number>): Int32Array {
  const steps = new Int32Array(tokens.length)
  for (const tile of tilesIn(tokens)) steps[tile.start + tile.length - 1] = lagAfter(tile)
  return steps
}

function lagsOf(tree: TokenTree): Int32Array {
  const lags = lagSteps(tree.tokens)
  for (const [token, parent] of parentsOf(tree).entries()) lags[token]! += lags[parent] ?? 0
  return lags
}

/** Whether M-RoPE differs from ordinary RoPE for any token of the tree. */
export const followsPicture = ({ tokens, lags }: TokenTree) => tokens.some(isTileToken) || Boolean(lags?.some(Boolean))

/**
 * The four parts that ggml takes: every token's time, then every row, then every column, and the times again. ggml
 * uses the last part for the pairs that are in no section, which transformers turns by the time.
 */
export function mropePositions(tree: TokenTree): Int32Array {
  if (tree.thinned) {
    const { whole, kept } = tree.thinned
    const all = mropePositions(whole)
    return Int32Array.from([0, 1, 2, 3].flatMap((part) => [...kept].map((at) => all[part * whole.tokens.length + at]!)))
  }
  const { tokens, positions, lags = lagsOf(tree) } = tree
  const times = positions.map((position, token) => position - lags[token]!)
  const [rows, columns] = [times.slice(), times.slice()]
  for (const { start, length, columns: width, isSequential } of tilesIn(tokens)) {
    if (isSequential) continue
    const origin = times[start]!
    for (let index = 0; index < length; index++) {
      times[start + index] = origin
      rows[start + index] = origin + Math.floor(index / width)
      columns[start + index] = origin + (index % width)
    }
  }
  const parts = new Int32Array(4 * tokens.length)
  for (const [index, part] of [times, rows, columns, times].entries()) parts.set(part, index * tokens.length)
  return parts
}

/**
 * The four parts of the positions of one whole sequence, as llama.cpp's batches hold them. A batch of text takes only
 * the first part, and a batch of a tile's embeddings takes all four, one after another.
 */
export function sequencePositions(sequence: ArrayLike<number>): Int32Array[] {
  const tokens = Int32Array.from(sequence)
  const { length } = tokens
  const parts = mropePositions({ tokens, positions: tokens.map((_, place) => place), ends: tokens.map(() => length) })
  return [...[0, 1, 2].map((part) => parts.subarray(part * length, (part + 1) * length)), new Int32Array(length)]
}
