/**
 * A picture enters a sequence as one or more tiles. A tile is a grid of tokens whose embeddings come from the picture
 * encoder. Their ids are negative, and spell a hash of what the tile shows. So whatever compares token ids (packing,
 * prefix caches, fingerprints) tells pictures apart, and a stored or sent sequence needs no table beside it.
 *
 *   tokens 0 to 2   93 bits of the hash
 *   token 3         the grid's rows and columns, and whether it is sequential
 *   the rest        −1
 *
 * Each number n is stored as ~n, which is negative.
 */

const HASH_TOKENS = 3
export const MIN_TILE_TOKENS = HASH_TOKENS + 1
const COLUMN_BITS = 15
const SEQUENTIAL = 2 ** (2 * COLUMN_BITS)

export interface Grid {
  rows: number
  columns: number
  /** Its tokens take one position each, as text does, even in a decoder that has M-RoPE. */
  isSequential?: true
}

/** A tile's place in a sequence. `name` is that of its features in the cache. */
export interface TileSpan extends Grid {
  name: string
  start: number
  length: number
}

export const isTileToken = (token: number) => token < 0

/** The tokens of a tile, given a hash in hexadecimal of all that its features depend on. */
export function tileTokens(hash: string, { rows, columns, isSequential }: Grid): number[] {
  if (rows * columns < MIN_TILE_TOKENS) throw new RangeError(`A tile needs at least ${MIN_TILE_TOKENS} tokens.`)
  const words = Array.from({ length: HASH_TOKENS }, (_, word) => Buffer.from(hash, 'hex').readUInt32BE(4 * word) >>> 1)
  const head = [...words, (isSequential ? SEQUENTIAL : 0) | (rows << COLUMN_BITS) | columns]
  return Array.from({ length: rows * columns }, (_, index) => ~(head[index] ?? 0))
}

/** Finds the tiles of a sequence or of a packed tree. It throws if one has been cut. */
export function tilesIn(tokens: ArrayLike<number>): TileSpan[] {
  const tiles: TileSpan[] = []
  for (let start = 0; start < tokens.length; start++) {
    if (!isTileToken(tokens[start]!)) continue
    const grid = ~(tokens[start + HASH_TOKENS] ?? -1)
    const [rows, columns] = [(grid % SEQUENTIAL) >> COLUMN_BITS, grid % 2 ** COLUMN_BITS]
    const length = rows * columns
    let end = start + MIN_TILE_TOKENS
    while (end < start + length && tokens[end] === -1) end++
    if (grid <= 0 || end !== start + length) throw new RangeError(`The tile at token ${start} is not whole.`)
    const words = Array.from({ length: HASH_TOKENS }, (_, word) => (~tokens[start + word]!).toString(16))
    const name = words.map((word) => word.padStart(8, '0')).join('')
    tiles.push({ name, start, length, rows, columns, ...(grid >= SEQUENTIAL && { isSequential: true }) })
    start = end - 1
  }
  return tiles
}

/**
 * The nearest place at or before `place` where a sequence may be cut or forked, which is anywhere but inside a tile.
 * Every family puts a marker token between two tiles.
 */
export function cutBeforeTile(tokens: ArrayLike<number>, place: number): number {
  if (!isTileToken(tokens[place] ?? 0)) return place
  while (isTileToken(tokens[place - 1] ?? 0)) place--
  return place
}
