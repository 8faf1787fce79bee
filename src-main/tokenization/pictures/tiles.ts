/** Lays a picture out for one run, and gives each of its tiles the tokens that identify it. */
import { type Picture, TRAINED_SIZE, type Vision } from '../../contract/picture'
import { sha256OfJson } from '../../formats/sha256'
import { tilesIn, tileTokens } from '../../formats/tile-tokens'
import type { Tile } from './layout'
import { pictureFormats } from './registry'

export interface NamedTile extends Tile {
  /** The name of its features in the cache. */
  name: string
  tokens: number[]
}

export const imageSizeOf = ({ type, settings, image_size }: Vision) =>
  image_size ?? settings[TRAINED_SIZE] ?? pictureFormats[type]!.defaultSize(settings)

export function layOut(picture: Omit<Picture, 'path'>, vision: Vision): (string | NamedTile)[] {
  return pictureFormats[vision.type]!.layOut(picture, vision.settings, imageSizeOf(vision)).map((part) => {
    if (typeof part === 'string') return part
    const tokens = tileTokens(sha256OfJson([vision.sha256, picture.sha256, part.view]), part)
    return { ...part, tokens, name: tilesIn(tokens)[0]!.name }
  })
}

/** The size of the pixels that the encoder is given. */
export const sizeOfTile = ({ view }: Tile) => view.crop ?? view.sizes.at(-1)!

export function areaOfTile(tile: Tile): number {
  const { width, height } = sizeOfTile(tile)
  return width * height
}

export const tilesOf = (picture: Picture, vision: Vision) =>
  layOut(picture, vision).filter((part) => typeof part !== 'string')

/** Joins the texts that follow each other, since they are tokenized as one. */
export function joinTexts<Other extends object>(parts: (string | Other)[]): (string | Other)[] {
  const joined: (string | Other)[] = []
  for (const part of parts) {
    const continues = typeof part === 'string' && typeof joined.at(-1) === 'string'
    joined.push(continues ? `${joined.pop() as string}${part}` : part)
  }
  return joined
}
