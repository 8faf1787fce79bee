/** The part of an export's check that concerns pictures. */
import { WhetstoneError } from '../../contract/errors'
import type { Picture, Vision } from '../../contract/picture'
import type { Progress } from '../../contract/progress'
import type { CallContext } from '../../contract/protocol'
import type { ExportJob } from '../../contract/workers/trainer'
import { bytesOfPicture } from '../../formats/picture-file'
import { isTileToken, tilesIn } from '../../formats/tile-tokens'
import { encodePictures } from '../../models/vision/encode-pictures'
import { readFeatures } from '../../models/vision/features'
import { describeMmproj } from '../../models/vision/mmproj'
import type { Device } from '../../tensor/device'
import { readPictureList } from '../../tokenization/pictures/list-file'
import { tilesOf } from '../../tokenization/pictures/tiles'
import type { Example } from '../../tokenization/token-file'
import { encodeRows, tileNamesOf } from '../pictures'
import type { Rows } from '../rows'

/**
 * The most by which a tile's features may differ, as a share of their length. Those of training may have come from
 * another device or other kernels. Another encoder's differ by about 1.
 */
const MAX_DIFFERENCE = 0.05

export const hasPicture = (rows: Rows, index: number) =>
  rows.read(index).examples.some(({ tokens }) => tokens.some(isTileToken))

function difference(trained: Float32Array, exported: Float32Array): number {
  const squared = trained.reduce((sum, value, index) => sum + (value - exported[index]!) ** 2, 0)
  const length = trained.reduce((sum, value) => sum + value ** 2, 0)
  return trained.length === exported.length ? Math.sqrt(squared / (length || 1)) : Infinity
}

function mapExamples(rows: Rows, change: (example: Example) => Example): Rows {
  return { ...rows, read: (index) => ({ index, examples: rows.read(index).examples.map(change) }) }
}

function withoutTiles({ tokens, trained, ...example }: Example): Example {
  const isText = (_: number, place: number) => !isTileToken(tokens[place]!)
  return { ...example, tokens: tokens.filter(isText), trained: trained.filter(isText) }
}

async function canBeRead(pictures: Picture[]): Promise<boolean> {
  try {
    for (const picture of pictures) await bytesOfPicture(picture)
    return true
  } catch {
    return false
  }
}

/** The tokens of the exported mmproj's tiles, by the names that they had in training. It throws if any differs. */
function matchTiles(pictures: Picture[], trained: Vision, exported: Vision): Map<string, number[]> {
  const matches = new Map<string, number[]>()
  for (const picture of pictures) {
    const [before, after] = [tilesOf(picture, trained), tilesOf(picture, exported)]
    for (const [index, { name }] of before.entries()) {
      const tile = after.length === before.length && after[index]!
      if (!tile || !(difference(readFeatures(name), readFeatures(tile.name)) <= MAX_DIFFERENCE)) {
        const message = 'The written mmproj file does not see pictures as the model did in training.'
        throw new WhetstoneError('export_mismatch', message, 'Check the disk, and export again. The run is unharmed.')
      }
      matches.set(name, tile.tokens)
    }
  }
  return matches
}

/**
 * Encodes the rows' pictures twice: as in training for `rows`, and with the exported mmproj for `exportedRows`. If the
 * pictures' files have gone, both are left with only their text, since that should not keep a run from being exported.
 */
export async function withPicturesEncoded(
  { tokens: tokenFile, vision, mmproj }: Pick<ExportJob, 'tokens' | 'vision' | 'mmproj'>,
  rows: Rows,
  device: Device,
  call: CallContext<Progress>,
): Promise<{ rows: Rows; exportedRows: Rows; pictures?: number }> {
  const names = await tileNamesOf({ tokenFile, rows: [rows] })
  if (!mmproj || !vision || names.size === 0) return { rows, exportedRows: rows }
  const isShown = (picture: Picture) => tilesOf(picture, vision).some(({ name }) => names.has(name))
  const pictures = (await readPictureList(tokenFile)).filter(isShown)
  if (!(await canBeRead(pictures))) {
    const text = mapExamples(rows, withoutTiles)
    return { rows: text, exportedRows: text, pictures: 0 }
  }

  await encodeRows({ tokenFile, vision, rows: [rows] }, device, call)
  const exported: Vision = { ...(await describeMmproj(mmproj)).mmproj, image_size: vision.image_size }
  await encodePictures(pictures, exported, device, call)
  const matches = matchTiles(pictures, vision, exported)
  const exportedRows = mapExamples(rows, (example) => {
    const tokens = example.tokens.slice()
    for (const { name, start } of tilesIn(example.tokens)) tokens.set(matches.get(name)!, start)
    return { ...example, tokens }
  })
  return { rows, exportedRows, pictures: pictures.length }
}
