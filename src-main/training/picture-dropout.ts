/**
 * Picture dropout: a training step leaves out a random share of each tile's tokens, as in PatchDropout (Liu and others,
 * 2023). The rest keep their positions. A model then cannot learn a few photos by heart so easily, and a step is shorter.
 */
import { Random } from '../formats/random'
import { tilesIn } from '../formats/tile-tokens'
import type { TokenTree } from '../tensor/token-tree'
import type { PictureDropout } from '../tokenization/token-file'
import type { Row } from './rows'

/** How many tokens a tile of `length` loses. It always keeps some. */
export const droppedOfTile = (length: number, share = 0) => Math.floor(length * share)

/** How many of these tokens a step reads. */
export function keptLength(tokens: Int32Array, dropout: PictureDropout | undefined): number {
  if (!dropout) return tokens.length
  return tilesIn(tokens).reduce((kept, { length }) => kept - droppedOfTile(length, dropout.share), tokens.length)
}

export function withDropout(row: Row, dropout: PictureDropout): Row {
  return dropout.share === 0 ? row : { ...row, examples: row.examples.map((example) => ({ ...example, dropout })) }
}

/**
 * Takes the dropped tokens out of a packed tree, and moves `places` to match. A tile's draw depends only on the step,
 * the tile and its position, and so not on the rows that it is packed with.
 */
export function dropPictureTokens(whole: TokenTree, places: Int32Array, { share, seed, step }: PictureDropout) {
  const isDropped = new Uint8Array(whole.tokens.length)
  for (const { name, start, length } of tilesIn(whole.tokens)) {
    const order = new Random(seed, `dropout ${name} ${whole.positions[start]}`, step).permutation(length)
    for (const token of order.subarray(0, droppedOfTile(length, share))) isDropped[start + token] = 1
  }
  const keptBefore = new Int32Array(isDropped.length + 1)
  isDropped.forEach((dropped, token) => (keptBefore[token + 1] = keptBefore[token]! + 1 - dropped))
  const kept = Int32Array.from(isDropped.keys()).filter((token) => !isDropped[token])
  const tree: TokenTree = {
    tokens: kept.map((token) => whole.tokens[token]!),
    positions: kept.map((token) => whole.positions[token]!),
    ends: kept.map((token) => keptBefore[whole.ends[token]!]!),
    thinned: { whole, kept },
  }
  return { tree, places: places.map((place) => keptBefore[place]!) }
}
