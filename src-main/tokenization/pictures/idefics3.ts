/** SmolVLM and Idefics3: a grid of square tiles, each after a marker of its row and column, and then an overview. */
import { WhetstoneError } from '../../contract/errors'
import type { Vision } from '../../contract/picture'
import type { PictureFormat, Size, Tile, View } from './layout'

const EDGE = '<fake_token_around_image>'
/** The vocabulary has markers for this many rows and columns. */
const MAX_TILES_ACROSS = 6

const tileSize = (settings: Vision['settings']) => settings['clip.vision.image_size']!

/** Above one tile, a size is rounded up to whole tiles. At any other, transformers and llama.cpp choose other grids. */
function longestEdge(settings: Vision['settings'], imageSize: number): number {
  const size = tileSize(settings)
  return imageSize > size ? Math.ceil(imageSize / size) * size : imageSize
}

/** Scales a picture, up or down, to a longest edge. The other edge is made even. */
function fitted({ width, height }: Size, edge: number): Size {
  const even = (length: number) => Math.max(1, Math.floor(length) + (Math.floor(length) % 2))
  const ratio = width / height
  return width >= height ? { width: edge, height: even(edge / ratio) } : { width: even(edge * ratio), height: edge }
}

const FEATURES = '{"<image>" * processor.image_seq_len}'
const TWICE = `f'${EDGE}<row_1_col_1>${FEATURES}\\n\\n${EDGE}<global-img>${FEATURES}${EDGE}'`

/** No option makes transformers' processor repeat a tile, so its two halves are called by themselves. */
const ONE_TILE = {
  difference:
    "At this size transformers' processor shows a picture once, where training showed it twice. " +
    'Call inputs_of(text, pictures), which the command defines, in its place.',
  remedy:
    `inputs_of = lambda text, pictures: {**processor.tokenizer(text.replace("<image>", ${TWICE}), return_tensors="pt"), ` +
    '**processor.image_processor([[each for each in pictures for _ in range(2)]], return_tensors="pt")}',
}

export const idefics3: PictureFormat = {
  defaultSize: tileSize,
  labelDropout: 0.5,
  header: (settings, imageSize) => ({ 'clip.vision.preproc_image_size': longestEdge(settings, imageSize) }),
  processor: (settings, imageSize) => ({
    options: { size: { longest_edge: longestEdge(settings, imageSize) } },
    placeholder: '<image>',
    ...(imageSize <= tileSize(settings) && ONE_TILE),
  }),

  layOut(picture, settings, imageSize) {
    const size = tileSize(settings)
    if (imageSize > MAX_TILES_ACROSS * size) {
      const message = `This model sees pictures at up to ${MAX_TILES_ACROSS * size} pixels, and not ${imageSize}.`
      throw new WhetstoneError('limit_exceeded', message, 'Lower image_size.')
    }
    const side = size / settings['clip.vision.patch_size']! / settings['clip.vision.projector.scale_factor']!
    const tile = (view: Omit<View, 'filter'>): Tile => ({
      rows: Math.floor(side),
      columns: Math.floor(side),
      view: { ...view, filter: 'lanczos' },
    })
    const scaled = fitted(picture, longestEdge(settings, imageSize))
    const [rows, columns] = [Math.ceil(scaled.height / size), Math.ceil(scaled.width / size)]
    const [sizes, square] = [[scaled, { width: columns * size, height: rows * size }], { width: size, height: size }]
    const whole = tile({ sizes: [...sizes, square] })
    const overview = [`${EDGE}<global-img>`, whole, EDGE]
    // llama.cpp shows a grid of one tile as well as the overview, though transformers does not. Their pixels are the
    // same, so one encoding serves both.
    const partAt = (row: number, column: number) =>
      rows * columns === 1 ? whole : tile({ sizes, crop: { ...square, left: column * size, top: row * size } })
    const rowOf = (row: number) =>
      Array.from({ length: columns }, (_, column) => [
        `${EDGE}<row_${row + 1}_col_${column + 1}>`,
        partAt(row, column),
      ]).flat()
    return [...Array.from({ length: rows }, (_, row) => [...rowOf(row), '\n']).flat(), '\n', ...overview]
  },
}
