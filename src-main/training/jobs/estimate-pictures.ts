/** The part of a run's estimate that its pictures take. */
import type { Picture, Vision } from '../../contract/picture'
import { isTileToken, tilesIn } from '../../formats/tile-tokens'
import { encodePictures, PictureEncoder } from '../../models/vision/encode-pictures'
import type { Device } from '../../tensor/device'
import { areaOfTile, tilesOf } from '../../tokenization/pictures/tiles'
import type { Example } from '../../tokenization/token-file'
import { droppedOfTile } from '../picture-dropout'
import type { Rows } from '../rows'

/**
 * Puts text in the place of tiles, which costs the decoder as much and needs no features. Unlike tiles stay unlike. Each
 * loses the `dropout` share of its tokens, as in training.
 */
export function withTextForTiles(rows: Rows, vocabulary: number, dropout = 0): Rows {
  function asText(example: Example): Example {
    const isDropped = new Uint8Array(example.tokens.length)
    for (const { start, length } of tilesIn(example.tokens))
      isDropped.fill(1, start + length - droppedOfTile(length, dropout), start + length)
    const isKept = (_: number, place: number) => !isDropped[place]
    const tokens = example.tokens.filter(isKept).map((token) => (isTileToken(token) ? ~token % vocabulary : token))
    return { ...example, tokens, trained: example.trained.filter(isKept) }
  }
  function read(index: number) {
    const { examples, ...row } = rows.read(index)
    return { ...row, examples: examples.map(asText) }
  }
  return { ...rows, read }
}

/** The bytes that encoding `pictures` takes: the encoder's weights, and the graph of the largest tile. */
export async function measureEncoder(pictures: Picture[], vision: Vision | undefined, device: Device) {
  if (pictures.length === 0) return { weights: 0, working: 0 }
  const tiles = pictures.flatMap((picture) => tilesOf(picture, vision!))
  const largest = tiles.reduce((one, other) => (areaOfTile(other) > areaOfTile(one) ? other : one))
  using encoder = await PictureEncoder.open(vision!, device)
  return { weights: vision!.bytes, working: encoder.workingBytes(largest) }
}

/**
 * Estimates the seconds that encoding `pictures` takes, from the time of one of a typical size. Its features are kept,
 * so the next estimate times another.
 */
export async function timeEncoder(pictures: Picture[], vision: Vision, device: Device, signal: AbortSignal) {
  const sized = pictures
    .map((picture) => {
      const tiles = new Map(tilesOf(picture, vision).map(({ name, tokens }) => [name, tokens.length]))
      return { picture, tokens: [...tiles.values()].reduce((total, tokens) => total + tokens, 0) }
    })
    .sort((one, other) => one.tokens - other.tokens)
  const typical = sized[sized.length >> 1]!
  const start = performance.now()
  await encodePictures([typical.picture], vision, device, { signal })
  const seconds = (performance.now() - start) / 1000
  return Math.ceil((seconds * sized.reduce((total, { tokens }) => total + tokens, 0)) / typical.tokens)
}
