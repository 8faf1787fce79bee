/** Gets the pictures of a token file's rows ready for the model. */
import type { Picture, Vision } from '../contract/picture'
import type { Progress } from '../contract/progress'
import type { CallContext } from '../contract/protocol'
import { WhetstoneError } from '../contract/errors'
import { tilesIn } from '../formats/tile-tokens'
import { encodePictures } from '../models/vision/encode-pictures'
import { hasFeatures } from '../models/vision/features'
import type { Device } from '../tensor/device'
import { readPictureList } from '../tokenization/pictures/list-file'
import { tilesOf } from '../tokenization/pictures/tiles'
import type { Rows } from './rows'

/** `tokenFile` is the path of the file that the rows come from, or of another in its folder. */
export interface PicturedRows {
  tokenFile: string
  rows: Rows[]
  vision: Vision | undefined
}

/** The names of the rows' tiles. */
export async function tileNamesOf({ tokenFile, rows }: Omit<PicturedRows, 'vision'>): Promise<Set<string>> {
  const names = new Set<string>()
  if ((await readPictureList(tokenFile)).length === 0) return names
  for (const some of rows) {
    for (let index = 0; index < some.count; index++) {
      for (const { name } of some.read(index).examples.flatMap(({ tokens }) => tilesIn(tokens))) names.add(name)
    }
  }
  return names
}

/** The pictures of the rows that have a tile whose features are not in the cache. */
export async function unencodedPictures({ vision, ...source }: PicturedRows): Promise<Picture[]> {
  return picturesToEncode(await tileNamesOf(source), await readPictureList(source.tokenFile), vision)
}

/** Those of the `known` pictures from which come the `tiles` whose features are not in the cache. */
export function picturesToEncode(tiles: Set<string>, known: Picture[], vision: Vision | undefined): Picture[] {
  const missing = new Set([...tiles].filter((name) => !hasFeatures(name)))
  if (missing.size === 0) return []
  const listed = vision ? known : []
  const pictures = listed.filter((each) => tilesOf(each, vision!).filter(({ name }) => missing.delete(name)).length > 0)
  if (missing.size === 0) return pictures
  const message = "The model's mmproj file is missing, or is not the one that the run's pictures were laid out for."
  throw new WhetstoneError('bad_model', message, 'Add the model again with its own mmproj file, or start a new run.')
}

export async function encodeRows(source: PicturedRows, device: Device, call: CallContext<Progress>): Promise<void> {
  const pictures = await unencodedPictures(source)
  if (pictures.length > 0) await encodePictures(pictures, source.vision!, device, call)
}
