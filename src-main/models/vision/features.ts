/**
 * The cache of what the picture encoder made of each tile, by the tile's name. A file is f32 values, token by token.
 * Each token has one embedding, followed by any features that the family adds to the decoder's first layers.
 */
import { existsSync, readFileSync } from 'node:fs'
import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { WhetstoneError } from '../../contract/errors'
import { writeAtomically } from '../../formats/atomic'
import { pictureFolder } from '../../formats/picture-folder'
import { tilesIn } from '../../formats/tile-tokens'
import type { TokenTree } from '../../tensor/token-tree'

const pathOf = (name: string) => join(pictureFolder('features'), `${name}.f32`)

export const hasFeatures = (name: string) => existsSync(pathOf(name))

export function writeFeatures(name: string, values: Float32Array): Promise<void> {
  return writeAtomically(pathOf(name), (temporary) => writeFile(temporary, values))
}

export function readFeatures(name: string): Float32Array<ArrayBuffer> {
  if (!hasFeatures(name)) {
    const message = "A picture's features were deleted from the storage folder while they were in use."
    throw new WhetstoneError('not_found', message, 'Try again, or resume the run, and they are made anew.')
  }
  return new Float32Array(Uint8Array.from(readFileSync(pathOf(name))).buffer)
}

/**
 * The features of a sequence's tiles, as [width, tokens], with zeros for text. Part 0 is the embeddings. The result is
 * undefined if there is no tile, or the encoder gives no such part.
 */
export function featureRows(tokens: Int32Array, width: number, part = 0): Float32Array | undefined {
  let rows: Float32Array | undefined
  for (const { name, start, length } of tilesIn(tokens)) {
    const features = readFeatures(name)
    const stride = features.length / length
    if (stride === 0 || stride % width !== 0) throw new RangeError(`The features of tile ${name} do not fit the model.`)
    if (part * width >= stride) return undefined
    rows ??= new Float32Array(tokens.length * width)
    for (let token = 0; token < length; token++) {
      const from = token * stride + part * width
      rows.set(features.subarray(from, from + width), (start + token) * width)
    }
  }
  return rows
}

/** As `featureRows`, for a tree whose tiles may have lost tokens to picture dropout. */
export function featuresOfTree({ tokens, thinned }: TokenTree, width: number, part: number): Float32Array | undefined {
  const all = featureRows(thinned?.whole.tokens ?? tokens, width, part)
  if (!all || !thinned) return all
  const rows = new Float32Array(tokens.length * width)
  thinned.kept.forEach((from, to) => rows.set(all.subarray(from * width, (from + 1) * width), to * width))
  return rows
}
