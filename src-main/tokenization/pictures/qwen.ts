/**
 * Qwen's vision models: one tile of any shape, with a token for each square of 2 × 2 patches. llama.cpp can limit only
 * a picture's area, so `image_size` is the edge of a square with the greatest area.
 */
import { WhetstoneError } from '../../contract/errors'
import type { Vision } from '../../contract/picture'
import type { Grid } from '../../formats/tile-tokens'
import { checkAspect } from './aspect'
import type { PictureFormat, Size } from './layout'
import { letterbox } from './letterbox'

/** These are llama.cpp's own limits. Rounding down from an area of eight tokens still leaves the four of a tile. */
const [MIN_TOKENS, MAX_TOKENS] = [8, 4096]

/** The edge in pixels of what one token shows. */
const tokenEdge = (settings: Vision['settings']) => 2 * settings['clip.vision.patch_size']!

function maxTokens(settings: Vision['settings'], imageSize: number): number {
  const edge = tokenEdge(settings)
  const tokens = Math.floor(imageSize ** 2 / edge ** 2)
  if (tokens <= MAX_TOKENS) return Math.max(MIN_TOKENS, tokens)
  const message = `This model sees pictures at up to ${edge * Math.sqrt(MAX_TOKENS)} pixels, and not ${imageSize}.`
  throw new WhetstoneError('limit_exceeded', message, 'Lower image_size.')
}

/** Qwen's "smart resize". Each step rounds to f32 as llama.cpp does, since a last bit can decide a whole row. */
function gridOf({ width, height }: Size, edge: number, most: number): Grid {
  const { fround } = Math
  const each = (count: (length: number) => number) => ({
    rows: Math.max(1, count(height)),
    columns: Math.max(1, count(width)),
  })
  const nearest = each((length) => Math.round(length / edge))
  const [tokens, area] = [nearest.rows * nearest.columns, fround(width * height)]
  if (tokens > most) {
    const shrink = fround(Math.sqrt(fround(area / (most * edge ** 2))))
    return each((length) => Math.floor(fround(fround(length / shrink) / edge)))
  }
  if (tokens >= MIN_TOKENS) return nearest
  const enlarge = fround(Math.sqrt(fround((MIN_TOKENS * edge ** 2) / area)))
  return each((length) => Math.ceil(fround(fround(length * enlarge) / edge)))
}

export const qwen: PictureFormat = {
  defaultSize: () => 448,
  header: () => ({}),
  flags: (settings, imageSize) => ['--image-max-tokens', String(maxTokens(settings, imageSize))],
  processor(settings, imageSize) {
    const area = tokenEdge(settings) ** 2
    const size = { shortest_edge: MIN_TOKENS * area, longest_edge: maxTokens(settings, imageSize) * area }
    return {
      options: { size },
      placeholder: '<|vision_start|><|image_pad|><|vision_end|>',
      difference: 'transformers stretches a picture to a whole number of tokens, where training padded it.',
    }
  },

  layOut({ width, height }, settings, imageSize) {
    const [edge, most] = [tokenEdge(settings), maxTokens(settings, imageSize)]
    checkAspect({ width, height })
    const grid = gridOf({ width, height }, edge, most)
    // llama.cpp fills the grid out with black, where transformers stretches the picture to it.
    const view = letterbox({ width, height }, { width: grid.columns * edge, height: grid.rows * edge })
    return ['<|vision_start|>', { ...grid, view: { ...view, filter: 'bicubic' } }, '<|vision_end|>']
  },
}
